"""What the model asks a person, through the `question` tool."""

from pawl.core.parts import Value


class Choice(Value, frozen=True):
    label: str
    description: str = ""


class Query(Value, frozen=True):
    """The person may also answer in their own words."""

    question: str
    header: str = ""
    options: tuple[Choice, ...] = ()
    multiple: bool = False


class Enquiry(Value, frozen=True):
    session: str
    key: str
    queries: tuple[Query, ...]
