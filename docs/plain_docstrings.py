"""Show docstrings on the site as `help` shows them. They are plain text, and not Markdown."""

import inspect
import re

import griffe

CODE_OR_MARKUP = re.compile(r"(`[^`]*`)|[*<\[]")
SEVERAL_NAMES = re.compile(r"^    (\w+(?:, \w+)+):(.*(?:\n {8}.*)*)", re.MULTILINE)


class PlainDocstrings(griffe.Extension):
    def on_instance(self, *, obj, agent, **_):
        if obj.is_attribute and obj.name == "__doc__":  # The estimators compose theirs on import.
            owner = obj.parent
            _show(owner, inspect.getdoc(griffe.dynamic_import(owner.path)), agent)
        elif obj.docstring:
            _show(obj, obj.docstring.value, agent)


def _show(obj, docstring, agent):
    prose, heading, example = docstring.partition("\nExample:\n")
    # Markdown would read 2**n as bold, <O> as a tag and Tr[O] as a link.
    prose = CODE_OR_MARKUP.sub(lambda match: match[1] or f"&#{ord(match[0])};", prose)
    prose = SEVERAL_NAMES.sub(
        lambda match: "\n".join(f"    {name}:{match[2]}" for name in match[1].split(", ")), prose
    )
    obj.docstring = griffe.Docstring(
        prose + (heading and "\nExamples:\n") + example,
        parent=obj,
        parser=agent.docstring_parser,
        parser_options=agent.docstring_options,
    )
