"""The exception for invalid user input, and messages that name parameters in the caller's own syntax."""

from collections.abc import Callable
from string.templatelib import Interpolation, Template, convert
from typing import NamedTuple


class Parameter(NamedTuple):
    """A parameter that a message names. The library shows `engine='ct2'`, and a command `--engine ct2`.

    Args:
        name: The keyword argument's name.
        value: The value to show with it, if any. `True` denotes a flag without a value.
    """

    name: str
    value: object = None

    def __str__(self) -> str:
        return f"`{self.name}`" if self.value is None else f"`{self.name}={self.value!r}`"


class Message:
    """Text for an error or a log record: a string, or a t-string that contains `Parameter`s or other messages."""

    def __init__(self, text: str | Template | Message) -> None:
        self.parts: list[str | Parameter] = []
        for part in text if isinstance(text, Template) else [text]:
            value = part.value if isinstance(part, Interpolation) else part
            if isinstance(value, Parameter):
                self.parts.append(value)
            elif isinstance(value, Template | Message | UserError):
                inner_message = value.message if isinstance(value, UserError) else value
                self.parts += (inner_message if isinstance(inner_message, Message) else Message(inner_message)).parts
            elif isinstance(part, Interpolation):
                self.parts.append(format(convert(value, part.conversion), part.format_spec))
            else:
                self.parts.append(value)

    def render(self, format_parameter: Callable[[Parameter], str] = str) -> str:
        """Return the text, with each `Parameter` formatted by `format_parameter`."""
        return "".join(part if isinstance(part, str) else format_parameter(part) for part in self.parts)

    def __str__(self) -> str:
        return self.render()


class UserError(ValueError):
    """Invalid input or configuration. The message names the cause and the fix; commands print it with no traceback.

    Args:
        message: A string, or a t-string such as `t"Name the encoding with {Parameter('encoding')}."`.
    """

    def __init__(self, message: str | Template | Message) -> None:
        self.message = Message(message)
        super().__init__(self.message)  # as the only argument, so that it survives pickling

    @property
    def parameters(self) -> list[str]:
        """The names of the parameters that the message refers to."""
        return [part.name for part in self.message.parts if isinstance(part, Parameter)]
