"""Every kind of document in this package, by the name under which it is stored."""

import importlib
import pkgutil

from flowgauge.service.state import documents
from flowgauge.service.state.documents.base import Document

for _module in pkgutil.iter_modules(documents.__path__, f"{documents.__name__}."):
    importlib.import_module(_module.name)

KINDS: dict[str, type[Document]] = {kind.kind: kind for kind in Document.__subclasses__()}
