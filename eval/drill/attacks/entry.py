"""Ways in from outside."""

from flowgauge.eval.drill.attacks.kind import HOUR, MINUTE, Kind, levels
from flowgauge.eval.drill.script import HOST, USER_AGENT, Script
from flowgauge.eval.drill.survey import LOGINS
from flowgauge.feature_extractor.base.records import LOGIN_FAILED, LOGIN_SUCCEEDED


def _guessed_login(s: Script, guesses: int, gap_s: float) -> None:
    ssh = {"src": s.server().address, "application": "ssh"}
    *failures, last = s.times(gap_s, guesses + 1, 0.5)
    for ts in failures:
        sizes = {"sent": s.about(1500, 0.03), "received": 2400, "duration": 2}
        s.call(ts, HOST, 22, login=LOGIN_FAILED, **sizes, **ssh)
    s.call(last, HOST, 22, sent=9000, received=60_000, duration=90, login=LOGIN_SUCCEEDED, **ssh)


def _web_shell(s: Script, commands: int, gap_s: float) -> None:
    client, path = s.server().address, f"/uploads/{s.letters(5)}.php"
    said = {"name": "", "method": "POST", "path": path, "user_agent": USER_AGENT}
    for ts in s.times(gap_s, commands, 0.9):
        sent, received = s.about(500, 0.5), s.about(3000, 0.9)
        call = s.call(ts, HOST, 80, src=client, application="http", sent=sent, received=received)
        sizes = {"request_bytes": int(sent / 2), "response_bytes": int(received)}
        s.say(call, "http", status=200, has_referrer=False, **said, **sizes)


def _remote_desktop(s: Script, duration_s: float, port: int) -> None:
    sizes = {"sent": 900 * duration_s, "received": 9000 * duration_s, "duration": duration_s}
    s.call(1, HOST, port, src=s.server().address, application="other", **sizes)


KINDS = [
    Kind(
        "guessed_login",
        levels(
            _guessed_login,
            ("an SSH login after 100 guesses", 100, 3),
            ("an SSH login after 20 guesses", 20, 20),
            ("an SSH login after 5 guesses, 10 minutes apart", 5, 10 * MINUTE),
        ),
        needs=(LOGINS,),
    ),
    Kind(
        "web_shell",
        levels(
            _web_shell,
            ("40 commands posted to one script, 10 s apart", 40, 10),
            ("6 commands posted to one script, 10 minutes apart", 6, 10 * MINUTE),
        ),
        needs=("http",),
    ),
    Kind(
        "remote_desktop",
        levels(
            _remote_desktop,
            ("a session of 8 minutes from outside", 8 * MINUTE, 3389),
            ("a session of an hour from outside, on another port", HOUR, 33890),
        ),
    ),
]
