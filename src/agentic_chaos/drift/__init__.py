"""Drift: how a prompt, model, output and retrieved set have changed between two snapshots."""

from agentic_chaos.support.lazy import exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentic_chaos.drift.core import compare_snapshots as compare_snapshots
    from agentic_chaos.drift.core import should_emit_report as should_emit_report
    from agentic_chaos.drift.core import update_alert_state as update_alert_state
    from agentic_chaos.drift.models import DriftAlertState as DriftAlertState
    from agentic_chaos.drift.models import DriftFinding as DriftFinding
    from agentic_chaos.drift.models import DriftReport as DriftReport
    from agentic_chaos.drift.models import DriftSnapshot as DriftSnapshot
    from agentic_chaos.drift.storage import default_state_path as default_state_path
    from agentic_chaos.drift.storage import load_alert_state as load_alert_state
    from agentic_chaos.drift.storage import load_report as load_report
    from agentic_chaos.drift.storage import load_retrieval_items as load_retrieval_items
    from agentic_chaos.drift.storage import load_snapshot as load_snapshot
    from agentic_chaos.drift.storage import save_alert_state as save_alert_state
    from agentic_chaos.drift.storage import save_report as save_report
    from agentic_chaos.drift.storage import save_snapshot as save_snapshot
else:
    __getattr__, __dir__ = exports(__name__)
