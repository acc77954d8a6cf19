"""What to look for in each kind of clear-text session.

Case is ignored. `\\n` stands for CR, LF or NUL, and `^` for the start of the stream, which is
followed by a `\\n`. A pattern has at least two characters.
"""

from collections.abc import Iterable

# Signs, as bits.
(
    HOT, REFUSED, ACCEPTED, COMPROMISED, ROOT_SHELL, SU, FILE_CREATED, SHELL_OPENED, ACCESS_FILE,
    PRIVILEGED_NAME, GUEST_NAME, PROMPT, ROOT_PROMPT, REQUEST,
) = (1 << bit for bit in range(14))  # fmt: skip

OPAQUE, TELNET, RLOGIN, RSH, FTP, HTTP, SMTP, POP3, IMAP = range(9)
DIALECT_BY_PORT = {
    23: TELNET, 2323: TELNET, 513: RLOGIN, 514: RSH, 21: FTP, 2121: FTP, 25: SMTP, 587: SMTP,
    110: POP3, 143: IMAP, **dict.fromkeys([80, 2784, 3128, 8000, 8001, 8008, 8080], HTTP),
}  # fmt: skip

Patterns = list[tuple[int, Iterable[str]]]

_PRIVILEGED = ["root", "admin", "administrator", "adm", "toor"]
_GUESTS = ["guest", "anonymous", "ftp", "visitor"]
_ACCESS_FILES = [
    "/etc/passwd", "/etc/shadow", "/etc/group", "/etc/sudoers", "hosts.equiv", ".rhosts",
    "authorized_keys", ".htpasswd",
]  # fmt: skip


def _commands(names: str) -> list[str]:
    starts = ["\n", ";", "; ", "&& ", "| "]
    return [start + name + end for name in names.split() for start in starts for end in " \n"]


def _accounts(*forms: str) -> Patterns:
    return [
        (PRIVILEGED_NAME, [form.format(name) for form in forms for name in _PRIVILEGED]),
        (GUEST_NAME, [form.format(name) for form in forms for name in _GUESTS]),
    ]


_SHELL_CLIENT: Patterns = [
    *_accounts("\n{}\n"),
    (HOT, [f"cd /{folder}" for folder in ["etc", "bin", "sbin", "usr", "var", "root", "dev"]]),
    (HOT, [*_commands("cc gcc make chmod chown"), "\n./", "; ./"]),
    (SU, ["\nsu\n", "\nsu -\n", "su root\n", "su - root\n", "\nsudo su\n", "\nsudo -i\n"]),
    (FILE_CREATED, [*_commands("touch mkdir cp mv vi wget"), " > ", " >> ", "\nrcp -t "]),
    (SHELL_OPENED, _commands("sh csh ksh tcsh bash /bin/sh /bin/csh /bin/ksh /bin/bash")),
    (ACCESS_FILE, _ACCESS_FILES),
]
_SHELL_SERVER: Patterns = [
    (REFUSED, ["login incorrect", "login failed", "login invalid", "not on system console"]),
    (ACCEPTED, ["\nlast login"]),
    (COMPROMISED, ["not found", "no such file"]),
    (ROOT_SHELL, ["uid=0(root)"]),
    (PROMPT, ["$ ", "% ", "> "]),
    (ROOT_PROMPT, ["# "]),
]
_HTTP_METHODS = ["get", "head", "post", "put", "delete", "options", "patch", "connect"]

# What the client sends, and what the server does.
PATTERNS: dict[int, tuple[Patterns, Patterns]] = {
    OPAQUE: ([], []),
    TELNET: (_SHELL_CLIENT, _SHELL_SERVER),
    RLOGIN: (_SHELL_CLIENT, _SHELL_SERVER),
    RSH: (
        _SHELL_CLIENT,
        [*_SHELL_SERVER, (ACCEPTED, ["^\n\n"]), (REFUSED, ["^\n\x01permission denied"])],
    ),
    FTP: (
        [
            *_accounts("\nuser {}\n"),
            (HOT, ["\ncwd ", "\nretr ", "\nlist", "\nnlst", "\nsite ", "\ndele "]),
            (HOT | FILE_CREATED, ["\nstor ", "\nstou", "\nappe ", "\nmkd "]),
            (ACCESS_FILE, _ACCESS_FILES),
        ],
        [(ACCEPTED, ["\n230 "]), (REFUSED, ["\n530 "]), (COMPROMISED, ["no such file"])],
    ),
    HTTP: (
        [
            (REQUEST, [f"^\n{method} " for method in _HTTP_METHODS]),
            (HOT, ["/bin/", "/etc/", "/../../", "cmd.exe"]),
            (HOT | ROOT_SHELL, ["/cgi-bin/phf?"]),
            # The `back` attack: a path of nothing but slashes.
            (HOT, ["get " + "/" * 8, "get /" + "\\" * 8]),
            (HOT | COMPROMISED, ["get " + "/" * 16, "get /" + "\\" * 16]),
            (ACCESS_FILE, [*_ACCESS_FILES, "%20passwd"]),
        ],
        [(REFUSED, ["http/1.0 401", "http/1.1 401"])],
    ),
    SMTP: (
        [(HOT, ["\nvrfy ", "\nexpn ", "\ndebug\n"])],
        [(ACCEPTED, ["\n250 ", "\n250-", "\n235 "]), (REFUSED, ["\n535 "])],
    ),
    POP3: (
        [*_accounts("\nuser {}\n"), (REQUEST, ["\npass ", "\napop ", "\nauth plain"])],
        [(ACCEPTED, ["\n+ok"]), (REFUSED, ["\n-err"])],
    ),
    IMAP: (
        [*_accounts(" login {} ", ' login "{}" '), (REQUEST, [" login ", " authenticate "])],
        [(ACCEPTED, [" ok "]), (REFUSED, [" no "])],
    ),
}
