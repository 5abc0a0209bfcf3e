"""After an import, the files that Heat's client had sent plan as unchanged."""

import pytest
from heatclient.common.template_utils import get_template_contents

from tests.api.test_same_files import SHAPES
from tests.safety.test_import import sandbox, take, theirs  # noqa: F401
from tests.support import actions


@pytest.mark.lab
@pytest.mark.parametrize(
    "shape",
    [
        "a literal block",
        "a group of templates",
        "a config in a multipart message",
        "a template that is only text for a guest",
    ],
)
def test_the_files_that_heat_was_given_are_no_change(stack, theirs, shape):  # noqa: F811
    source = stack.source(files=SHAPES[shape], template=SHAPES[shape]["top.yaml"])
    files, template = get_template_contents(str(source.template))
    theirs.create(template, files)
    take(stack)

    for _ in range(2):
        plan = stack.stoker.plan(stack.name, source)
        assert actions(plan) == {}
        stack.stoker.apply(plan)
