"""What HTTP, TLS and other detectors said on a channel."""

from collections.abc import Iterator

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.behaviour.marks import Events, Mark
from flowgauge.service.detector.behaviour.pattern import Signal
from flowgauge.service.detector.behaviour.ports import RDP_PORT
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import DAY_S

_ADDRESS = r"^([\d.]+|.*:.*:.*)$"
_BROWSER = r"^(mozilla|opera)/"
_INTERPRETER = r"powershell|python|^curl|^wget|go-http|^java/|libwww|winhttprequest|certutil|autoit"
_PROGRAM_TYPE = r"^application/x-(dosexec|msdownload|msdos-program|executable|elf)$"
_SERVER_SCRIPT = r"\.(php\d?|aspx?|ashx|jspx?|cgi)$"
_FRESH_S = 45 * DAY_S  # a product keeps its own certificate for years, and an attacker for weeks

# Rule sets put policy and inventory rules in the trojans' category too, so the title decides first.
_MERE_NOTICE = r"^\w+ (policy|info|hunting|p2p|chat|games|user_agents|adware_pup|tor|ja3|dyn_dns) "
_ATTEMPT = r"^\w+ (exploit|web_server|web_specific_apps|shellcode|scan|dos|drop|cins|compromised) "
_COMMAND = r"trojan|command and control|\bc2\b|mining|exploit kit|^successful"
_EXPLOIT = r"privilege gain|application attack|executable code"


def _posts(events: Events) -> Array:
    return events.are("method", "POST", "PUT") & ~events.are("has_referrer", True)


def _names_itself(events: Events) -> Array:
    """With a name and a version. Malware mostly copies a browser, or leaves its library's name."""
    is_borrowed = events.match("user_agent", f"{_BROWSER}|{_INTERPRETER}")
    return events.match("user_agent", r"^[a-z][\w .-]*[/ -]v?\d+\.\d") & ~is_borrowed


def _has_made_up_certificate(events: Events) -> Array:
    """Its subject names no server, or another than the client asked for."""
    names_nothing = events.match("subject", "") & ~events.match("subject", r"CN=[^,]*\w\.\w")
    return events.are("is_self_signed", True) & (names_nothing | events.are("fits_name", False))


def _has_fresh_certificate(events: Events) -> Array:
    age_s = events.numbers("ts") - events.numbers("not_before")
    return events.are("is_self_signed", True) & (age_s > -DAY_S) & (age_s < _FRESH_S)


def _is_command(events: Events) -> Array:
    is_other = events.match("signature", f"{_MERE_NOTICE}|{_ATTEMPT}")
    is_named = events.match("signature", r"^\w+ (malware|trojan|cnc|coinminer|attack_response) ")
    is_intel = events.match("signature_id", r"^Intel::|MalwareHashRegistry")
    return (events.match("category", _COMMAND) | is_named | is_intel) & ~is_other


def _is_exploit(events: Events) -> Array:
    is_exploit = events.match("category", _EXPLOIT) | events.match("signature", r"^\w+ exploit ")
    return is_exploit & ~events.match("signature", _MERE_NOTICE) & ~_is_command(events)


def _is_program(events: Events) -> Array:
    is_download = events.are("is_upload", False) & events.are("via", "http", "ftp")
    is_declared = events.match("content_type", _PROGRAM_TYPE) & events.are("status", 200)
    return is_declared | (is_download & events.are("file_type", "executable", "script"))


_HTTP, _TLS, _FILE, _SIGNATURE = ["http"], ["tls"], ["file"], ["signature"]
_PATH, _AGENT, _CERTIFICATE = (
    {"path": "path"},
    {"user_agent": "user_agent"},
    {"certificate": "fingerprint"},
)
_TITLE = {"signature": "signature"}
MARKS = (
    Mark("bare_host", _HTTP, lambda e: e.match("name", _ADDRESS), _PATH),
    Mark("post", _HTTP, _posts, _PATH),
    Mark(
        "script_post",
        _HTTP,
        lambda e: e.are("method", "POST") & e.match("path", _SERVER_SCRIPT),
        _PATH,
    ),
    Mark("referred", _HTTP, lambda e: e.are("has_referrer", True), is_trait=True),
    Mark("browser", _HTTP, lambda e: e.match("user_agent", _BROWSER), is_trait=True),
    Mark(
        "no_agent",
        _HTTP,
        lambda e: e.are("user_agent", "") & ~e.are("method", "CONNECT"),
        is_trait=True,
    ),
    Mark("own_agent", _HTTP, _names_itself, is_trait=True),
    Mark("interpreter", _HTTP, lambda e: e.match("user_agent", _INTERPRETER), _AGENT | _PATH),
    Mark("upgrade", _HTTP, lambda e: e.are("status", 101), _PATH),
    Mark(
        "tls",
        _TLS,
        lambda e: e.are("name", "") | e.are("is_self_signed", True, False),
        is_trait=True,
    ),
    Mark("no_server_name", _TLS, lambda e: e.are("name", ""), is_trait=True),
    Mark("self_signed", _TLS, lambda e: e.are("is_self_signed", True), _CERTIFICATE, is_trait=True),
    Mark("made_up_certificate", _TLS, _has_made_up_certificate, _CERTIFICATE, is_trait=True),
    Mark("fresh_certificate", _TLS, _has_fresh_certificate, _CERTIFICATE, is_trait=True),
    Mark(
        "issued",
        _TLS,
        lambda e: e.are("is_self_signed", False) & ~e.are("fits_name", False),
        is_trait=True,
    ),
    Mark("program", _FILE + _HTTP, _is_program, _PATH | {"file": "file_name"}),
    Mark("stage", _FILE, lambda e: e.are("via", "tcp"), is_notable=True),
    Mark("command_signature", _SIGNATURE, _is_command, _TITLE, is_notable=True),
    Mark("exploit_signature", _SIGNATURE, _is_exploit, _TITLE, is_notable=True),
    Mark("other_signature", _SIGNATURE, lambda e: ~(_is_command(e) | _is_exploit(e)), _TITLE),
)

_OF_TLS = {mark.name for mark in MARKS if mark.kinds == _TLS}
_TEXTS = {
    "bare_host": "its requests give an address as their host",
    "post": "it posts data that no web page led to",
    "script_post": "it posts to a server's script",
    "referred": "web pages led to it",
    "no_agent": "its requests name no client",
    "interpreter": "its client is a scripting tool",
    "upgrade": "it turns HTTP into a two-way channel",
    "no_server_name": "its TLS gives no server name",
    "self_signed": "the certificate is self-signed",
    "made_up_certificate": "the certificate does not name the server",
    "fresh_certificate": "the certificate was made in the last few weeks",
    "issued": "an authority issued the certificate",
    "program": "it downloaded a program there",
    "stage": "a program was sent over the bare connection",
}
PRIORS = {
    "bare_host": 1.0,
    "post": 1.0,
    "script_post": 1.0,
    "referred": -2.0,
    "no_agent": 0.5,
    "own_agent": -2.0,
    "interpreter": 1.0,
    "upgrade": 1.0,
    "no_server_name": 0.7,
    "self_signed": 1.5,
    "made_up_certificate": 1.0,
    "fresh_certificate": 1.5,
    "issued": -1.5,
    "program": 1.5,
    "stage": 4.0,
    "false_browser": 1.5,
    "wrong_protocol": 1.2,
    "web_on_odd_port": 0.5,
    "chat_protocol": 1.5,
    "command_signature": 3.5,
    "exploit_signature": 1.5,
    "other_signature": 0.3,
}
SIGNS = (
    "bare_host", "self_signed", "no_server_name", "program", "stage",
    "false_browser", "wrong_protocol", "chat_protocol", "command_signature", "exploit_signature",
)  # fmt: skip


def signature_signals(subject: Subject) -> Iterator[Signal]:
    """Only the gravest kind of signature that fired."""
    for name, text in (
        ("command_signature", "a signature of malware fired on it"),
        ("exploit_signature", "a signature of an exploit fired on it"),
        ("other_signature", "a signature of policy or inventory fired on it"),
    ):
        if subject.marks[name]:
            yield Signal(name, 1, text)
            return


def protocol_signals(subject: Subject) -> Iterator[Signal]:
    """Of an outbound channel. What the feed cannot show gives no signal."""
    marks, channel, application = subject.marks, subject.channel, subject.application
    # Remote desktop's own TLS is nameless and self-signed by default.
    is_desktop = subject.port == RDP_PORT and not channel.requests
    for name, text in _TEXTS.items():
        if marks[name] and not (is_desktop and name in _OF_TLS):
            yield Signal(name, 1, text)
    if marks["own_agent"]:
        # Anybody can claim a product's name, and a real one seldom calls a bare address alone.
        is_doubtful = marks["bare_host"] and channel.peer_bits <= 1
        yield Signal("own_agent", 1 - is_doubtful / 2, "its client names itself, as products do")
    if marks["browser"] and (marks["bare_host"] or marks["post"]) and not marks["referred"]:
        yield Signal("false_browser", 1, "it claims to be a browser, but follows no links")
    is_http = channel.requests > 0 or application == "http"
    is_tls = marks["tls"] > 0 or application == "tls"
    if subject.port in (80, 443) and subject.protocol == "TCP":
        is_swapped = is_tls if subject.port == 80 else is_http and not is_tls
        if is_swapped or subject.is_unrecognised:
            yield Signal("wrong_protocol", 1, f"it does not speak port {subject.port}'s protocol")
    elif (is_http or is_tls) and subject.has_odd_port and not is_desktop:
        yield Signal("web_on_odd_port", 1, f"it speaks {'TLS' if is_tls else 'HTTP'}")
    if application == "irc":
        yield Signal("chat_protocol", 1, "it speaks IRC, as bots do")
