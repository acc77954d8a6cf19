"""Every kind of document, by the name under which it is stored."""

from flowgauge.service.state.documents import base, incidents, learning, sensors

KINDS: dict[str, type[base.Document]] = {
    kind.kind: kind
    for module in (base, incidents, learning, sensors)
    for kind in vars(module).values()
    if kind in base.Document.__subclasses__()
}
