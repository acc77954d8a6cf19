import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.context.files import Known
from flowgauge.service.store import channels, incidents
from flowgauge.service.store.channel_models import ChannelQuery
from flowgauge.service.store.host_search import hosts_matching
from flowgauge.service.store.ranking import ranked_hosts
from flowgauge.service.store.stories import story_of
from flowgauge.service.store.terms import read_terms
from tests.storing import DAY, incident, summarised, traffic

PASTED = {
    "192.0.2.4": [
        *("hxxp://192.0.2[.]4/", "192.0.2.4,", '"192.0.2.4".', "(192.0.2.4)", "host 192.0.2.4"),
        *("hxxps[://]me@192[.]0[.]2[.]4/a?b=c,d", "192.0.2.4/gate.php", r"\\192.0.2.4\c$"),
        *("192.000.002.004", "\u200b192.0.2.4\u00a0", "::ffff:192.0.2.4", r"192\.0\.2\.4"),
    ],
    "192.0.2.4 8443": ["https://192.0.2.4:8443/", "192.0.2.4.8443:", "192.0.2.4[:]8443/x"],
    "10.0.1.4 192.0.2.4": ["10.0.1.4 -> 192.0.2.4", "10.0.1.4 and 192.0.2.4"],
    "2001:db8::1 443": ["[2001:db8::1]:443", "https://[2001:DB8::1]:443/", "2001:db8::1%eth0 443"],
    "10.0.1.0/24": ["10.0.1.*", "10.0.1.x", "10.0.1.0-255", "10.0.1.0/255.255.255.0"],
    "10.0.1.4/31": ["10.0.1.4-10.0.1.5", "10.0.1.4 \u2013 10.0.1.5", "10.0.1.4-5"],
    "445 tcp": ["445/tcp", "TCP/445", "tcp port 445", ":445/tcp"],
    "445": ["port 445", "port:445", ":445", "Port=445"],
    "example.net": ["*.example.net", ".Example.NET.", "example(dot)net/a.php", "<example [.] net>"],
    "xn--bcher-kva.example": ["bücher.example"],
    "rock-and-roll": ["*rock-and-roll*"],
}
REFUSED = [
    *("99999", "port 100000", "10.0.1", "10.0.1.256", "10.*.1.4", "10.0.1.6-10.0.1.4", "-smb"),
    *("2001:db8:1", "1000-2000", "ex*le.net", "src=10.0.0.1", "me@example.net", "10.0.0.0/33"),
    *("192.0.2.4, 192.0.2.5", "a.example;b.example", "00:11:22:33:44:55", "or", ",", "*"),
]


@pytest.mark.parametrize("plain", PASTED)
def test_what_people_paste_is_read_as_its_plain_form(plain):
    assert {text: read_terms(text) for text in PASTED[plain]} == dict.fromkeys(
        PASTED[plain], read_terms(plain)
    )


@pytest.mark.parametrize("text", REFUSED)
def test_the_rest_is_refused_by_name(text):
    with pytest.raises(InputError) as error:
        read_terms(text)
    assert text.removeprefix("port ") in str(error.value)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("0129af.:/-*[]%x ,\\٣é", max_size=16))
def test_any_text_is_read_or_refused(text):
    try:
        assert bool(read_terms(text)) == bool(text.strip())
    except InputError as error:
        assert str(error).startswith("search: ")  # noqa: PT017


def test_channels_refuse_what_no_channel_could_match(store):
    for text in ("80 443", "192.0.2.1 192.0.2.2 192.0.2.3", "a.example b.example", "tcp udp"):
        with pytest.raises(InputError, match="one at a time"):
            channels.search(store, ChannelQuery(search=text))
    with pytest.raises(InputError, match="period"):
        channels.search(store, ChannelQuery(since=DAY + 1, until=DAY))


def test_hosts_incidents_and_channels_answer_the_same_terms(store):
    shares = {"dst": "10.0.2.9", "port": 445, "summary": "10.0.1.5 reached 9 shares in a Flood."}
    calls = traffic((1, "10.0.1.5", "10.0.2.9", 445), (1, "10.0.2.7", "192.0.2.2", 443))
    store.write([incident(1, "10.0.1.5", **shares), incident(2, "10.0.2.7")], {})
    store.write(summarised(calls), {})
    ranked = ranked_hosts(store, Known())

    def found(text):
        return (
            [host.address for host in hosts_matching(store, ranked, read_terms(text))],
            [i.src for i in incidents.search(store, incidents.IncidentQuery(search=text)).items],
            [channel.src for channel in channels.search(store, ChannelQuery(search=text)).items],
        )

    for text in ("smb", "445/tcp", "10.0.1.*", "10.0.1.4-10.0.1.6", "hxxp://10.0.2[.]9/"):
        assert found(text) == (["10.0.1.5"],) * 3
    assert found("445/udp") == ([],) * 3
    assert found("flood") == (["10.0.1.5"], ["10.0.1.5"], [])
    assert found("10.0.2.0/24")[0] == ["10.0.2.7"]


def test_a_second_replay_of_the_same_traffic_leaves_a_story_as_it_was(store):
    stories = []
    for run in "ab":
        calls = summarised(traffic((1, "10.0.0.1", "192.0.2.1", 443)), run=run)
        store.write([incident(run=run), *calls], {})
        story = story_of(store, Known(), "10.0.0.1", ["s"])
        stories.append((len(story.story), story.channels_total, story.peers, story.hours))
    assert stories[0] == stories[1]
    assert story.peers[0].sent_bytes == 100
