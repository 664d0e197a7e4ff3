"""A stored session as the document that `opencode export` prints."""

from pawl.faces.opencode.projection import Price, Projection
from pawl.faces.opencode.shapes import Json, session
from pawl.ports import Store


def export_session(store: Store, id: str, price: Price = lambda model, usage: usage.cost) -> Json:
    """Turns that were undone are left out. With no `price`, a step's cost is what its provider said, if anything."""
    info = store.info(id)
    projection = Projection(info, store.entries(id), price)
    undone = {message.id for turn in projection.undone for message in turn}
    described = session(info) | {name: value for name, value in projection.totals().items() if name != "revert"}
    return {"info": described, "messages": [each.whole for each in projection.ordered() if each.id not in undone]}
