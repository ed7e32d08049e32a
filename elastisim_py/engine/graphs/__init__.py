"""What the ranks do for a task of this type."""

from elastisim_py.engine.operations import Action, CannotRunError
from elastisim_py.engine.placement import Placement
from elastisim_py.model.graphs import GraphTask
from elastisim_py.model.scope import Scope


def action(task: GraphTask, placement: Placement, scope: Scope) -> Action:
    raise CannotRunError("this task type cannot run yet")
