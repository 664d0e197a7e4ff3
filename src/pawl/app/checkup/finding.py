"""What one check has found."""

from typing import Literal

from pawl.app.project import Project
from pawl.core.parts import Value

SECONDS = 20.0  # For a program to answer.

State = Literal["ok", "off", "warn", "fail"]


class Finding(Value, frozen=True):
    """Unless all is well, `text` ends with the remedy."""

    subject: str
    state: State
    text: str


def masked(project: Project, finding: Finding) -> Finding:
    return Finding(finding.subject, finding.state, project.secrets.mask(finding.text))
