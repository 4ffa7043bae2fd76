"""The learner that suits a task's labels."""

from qexpress.circuits.task import ClassTask, Task
from qexpress.learning.heldout import HeldOut
from qexpress.learning.margin import majority_error, separate
from qexpress.learning.ridge import constant_error, regress
from qexpress.learning.spaces import LearnedOperator, Space


def learn(
    space: Space, task: Task, prefers_floor: bool = False, shots: int | None = None
) -> LearnedOperator:
    """The operator of the space that is expected to do best on new states."""
    if isinstance(task, ClassTask):
        return separate(space, task)
    return regress(space, task, prefers_floor, shots)


def baseline(task: Task) -> HeldOut:
    """The error of ignoring the states: of the mean label, or of the majority class."""
    return majority_error(task) if isinstance(task, ClassTask) else constant_error(task)
