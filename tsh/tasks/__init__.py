"""The ten tasks, in the paper's order."""

from tsh.tasks import (
    anomaly,
    antecedent,
    comparison,
    counting,
    existence,
    localization,
    multi_hop,
    ordering,
    state_query,
)
from tsh.tasks.task import Task

BY_NAME: dict[str, Task] = {
    task.name: task
    for task in (
        existence.TASK,
        localization.TASK,
        counting.TASK,
        ordering.TASK,
        state_query.TASK,
        antecedent.TASK,
        comparison.TASK,
        multi_hop.TASK,
        anomaly.DETECTION,
        anomaly.LOCALIZATION,
    )
}
TASKS = tuple(BY_NAME)
# These take for granted that an activity occurs, unless `absent` is set.
PRESUMING = ("localization", "counting", "state_query", "antecedent", "comparison", "multi_hop")
