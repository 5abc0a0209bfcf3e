"""The template languages: HOT and CloudFormation. Pure: no I/O."""

from stoker.template.binding import bind
from stoker.template.budget import Budget, Overspent
from stoker.template.bundle import Bundle, Implementation
from stoker.template.constraints import AllowedPattern, AllowedValues, Constraint, Format, Length, Modulo, Range
from stoker.template.evaluation import AVAILABILITY_ZONES, Resources
from stoker.template.expressions import Expression
from stoker.template.facades import facade_misfits
from stoker.template.merging import Environment
from stoker.template.partial import select
from stoker.template.position import Position
from stoker.template.reading import Read
from stoker.template.registry import Registry
from stoker.template.scope import Scope
from stoker.template.template import Definition, Output, Parameter, Template

__all__ = [
    "AVAILABILITY_ZONES",
    "AllowedPattern",
    "AllowedValues",
    "Budget",
    "Bundle",
    "Constraint",
    "Definition",
    "Environment",
    "Expression",
    "Format",
    "Implementation",
    "Length",
    "Modulo",
    "Output",
    "Overspent",
    "Parameter",
    "Position",
    "Range",
    "Read",
    "Registry",
    "Resources",
    "Scope",
    "Template",
    "bind",
    "facade_misfits",
    "select",
]
