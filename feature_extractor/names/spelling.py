"""How events spell what the network said, a column at a time. Null stays null."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.names.cleaning import clean_names, clean_text


def rewritten(texts: pa.Array, *rules: tuple[str, str]) -> pa.Array:
    """With each pattern replaced in turn, as short printable text; null where nothing is left."""
    distinct = texts.dictionary_encode()
    spelled = distinct.dictionary
    for pattern, replacement in rules:
        spelled = pc.replace_substring_regex(spelled, pattern, replacement)
    return clean_text(spelled).take(distinct.indices)


def translated(texts: pa.Array, translate: Callable[[str], str | None]) -> pa.Array:
    """For a column of few values. `translate` is called once for each."""
    distinct = clean_text(texts).dictionary_encode()
    spelled = [translate(text) for text in distinct.dictionary.to_pylist()]
    return clean_text(pa.array(spelled, pa.string())).take(distinct.indices)


def host(hosts: pa.Array) -> pa.Array:
    """From a Host header or a TLS server name: a name or an address, without a port."""
    rules = (r"^.*@|[/?].*", ""), (r"^\[(.*)\].*|^([^:]*):[^:]*$", r"\1\2")
    return clean_names(rewritten(hosts, *rules))


def url_path(targets: pa.Array) -> pa.Array:
    """Without what may hold a secret: the query, parameters, and all before the path."""
    # Whatever is neither a path nor a URL, such as CONNECT's target, is left out whole.
    pattern = r"(?s)^(?:[a-zA-Z]+://[^/?#]*)?(/[^?#;&]*)?.*"
    return rewritten(targets, (pattern, r"\1"))


def media_type(types: pa.Array) -> pa.Array:
    """The first of a list, without its parameters."""
    return pc.ascii_lower(rewritten(types, (r"\s*[;,].*", "")))


def account(names: pa.Array) -> pa.Array:
    r"""From `ann`, `SITE\ann`, `ann@site`, `ann/SITE` or `CN=ann,DC=site`."""
    rules = (r"(?i)^(?:cn|uid)=([^,]*).*", r"\1"), (r"^.*\\|[@/].*", "")
    return pc.ascii_lower(rewritten(names, *rules))


def machine(names: pa.Array) -> pa.Array:
    """Without its domain."""
    return pc.ascii_lower(rewritten(names, (r"(\.|\\x00|\\u0000).*", "")))


def share(paths: pa.Array) -> pa.Array:
    r"""From `\\server\share`."""
    return pc.ascii_upper(rewritten(paths, (r"^.*\\|^<unknown>$", "")))


def file_name(names: pa.Array) -> pa.Array:
    """Below its share, or a pipe's own name. Zeek's TSV doubles each backslash."""
    return rewritten(names, (r"\\+", r"\\"), (r"(?i)^\\?pipe\\|^\\", ""))


def covers(patterns: pa.Array, names: pa.Array) -> pa.Array:
    """Whether any of a certificate's names, which commas separate, fits the server's."""
    lists = pc.split_pattern(pc.ascii_lower(patterns), ",")
    rows, listed = pc.list_parent_indices(lists), lists.flatten()
    wildcards = rewritten(names, (r"^[^.]+", "*"))
    fits = pc.or_(pc.equal(listed, names.take(rows)), pc.equal(listed, wildcards.take(rows)))
    is_covered = np.zeros(len(names), bool)
    is_covered[np.asarray(rows.filter(fits))] = True
    return pa.array(is_covered, mask=np.asarray(pc.or_(patterns.is_null(), names.is_null())))
