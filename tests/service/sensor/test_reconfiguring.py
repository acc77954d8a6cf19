from dataclasses import replace

from flowgauge.service.state.messages.traffic import Live
from tests.storing import traffic

CALLS = traffic(*((n, "10.0.0.1", f"192.0.2.{n}", 443) for n in range(5)))


def channels_at_home(bench):
    behaviour = bench.shard.sensors["s"].run.behaviour
    return behaviour.sizes["channels"], behaviour.home.given


def test_a_senders_new_home_applies_and_a_wider_one_forgets_nothing(bench):
    narrow, wide = ["10.0.0.0/24"], ["10.0.0.0/8", "198.51.100.0/24"]
    bench.apply(Live, run="a", sequence=0, records=CALLS, home=narrow)
    bench.apply(Live, run="b", sequence=0, home=wide)
    bench.apply(Live, run="a", sequence=1, home=narrow)  # it only repeats itself
    assert channels_at_home(bench) == (5, wide)
    bench.apply(Live, run="b", sequence=1, home=narrow)
    assert channels_at_home(bench) == (0, narrow)


def test_a_live_sensors_tables_grow_with_the_settings(bench):
    bench.shard.configure(replace(bench.defaults, max_channels=1000))
    bench.apply(Live, run="a", sequence=0, records=CALLS)
    bench.shard.configure(replace(bench.defaults, max_channels=5000))
    assert bench.shard.sensors["s"].run.behaviour.state()["limits"]["max_channels"] == 5000
    assert channels_at_home(bench) == (5, [])
