import pkgutil

import pytest

from freqseg import tasks


@pytest.mark.parametrize("constant", [name for name in tasks.__all__ if name.endswith("_TASK")])
def test_task_name_resolves_to_function(constant):
    assert callable(pkgutil.resolve_name(getattr(tasks, constant)))
