import os
import pty
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from qexpress.support.archive import write_archive
from qexpress.support.atomic import atomic_write, write_text


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("name", ["pipe", "link"])
def test_a_fifo_receives_the_bytes_of_a_file(tmp_path, name):
    def save(path):
        write_archive(path, "model", 1, {}, {"gates": np.arange(10**4)})  # More than a pipe holds.

    os.mkfifo(pipe := tmp_path / "pipe")
    (tmp_path / "link").symlink_to(pipe)
    save(tmp_path / "file")
    # Held open here, so that the reader ends even if nothing is ever sent.
    with ThreadPoolExecutor(1) as pool, pipe.open("r+b", buffering=0):
        reader = pipe.open("rb")
        received = pool.submit(reader.read)
        save(tmp_path / name)
    reader.close()
    assert pipe.is_fifo()
    assert received.result() == (tmp_path / "file").read_bytes()


def test_a_device_is_written_to():
    screen, terminal = pty.openpty()
    write_text(os.ttyname(terminal), "text")
    assert os.read(screen, 100) == b"text"
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666, 0o755], ids=oct)
def test_a_replaced_file_keeps_its_mode_and_is_never_more_open(tmp_path, mode):
    (path := tmp_path / "file").write_text("old")
    path.chmod(mode)
    with atomic_write(path) as stream:
        assert not stat.S_IMODE(os.fstat(stream.fileno()).st_mode) & ~mode
        stream.write(b"new")
    assert (path.read_text(), mode_of(path)) == ("new", mode)


def test_a_new_file_has_the_usual_mode(tmp_path):
    write_text(tmp_path / "ours", "")
    (tmp_path / "usual").touch()
    assert mode_of(tmp_path / "ours") == mode_of(tmp_path / "usual")
