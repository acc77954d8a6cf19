import pytest

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.config import Config
from flowgauge.service.log.interface import LogError
from flowgauge.service.server import Server, opened
from flowgauge.service.state.messages.base import Wake
from flowgauge.service.state.messages.traffic import Begin, End


def test_a_reload_takes_what_it_can_and_a_faulty_one_changes_nothing(write, tmp_path, caplog):
    file = write(f'listen = "127.0.0.1:0"\nstate = "{tmp_path}/state"\n')
    with opened(Config.load(file)) as service:
        server = Server(service)
        service.log.append(Wake(sensor="office"))
        service.worker.step(0)
        file.write_text('home = "192.0.2.0/24"\nlisten = "127.0.0.1:1"\nupload_mb = 5\n')
        server.reload(lambda: Config.load(file))
        service.worker.step(0)
        assert service.worker._owned[0].shard.sensors["office"].home == ("192.0.2.0/24",)
        assert (service.config.upload_mb, service.config.listen) == (5, "127.0.0.1:0")
        assert "take a restart: listen, state" in caplog.text
        file.write_text('upload_mb = 6\nhome = "nowhere"\n')
        server.reload(lambda: Config.load(file))
        assert service.config.upload_mb == 5
        assert "stay as they were: settings: home" in caplog.text
        server._socket.close()


def test_a_reload_cannot_leave_a_public_address_without_a_token():
    running = Config.checked(listen="0.0.0.0:8470", token="x" * 16)
    with pytest.raises(InputError, match="needs a token"):
        running.reloaded(Config.checked())


def test_traffic_waits_for_disk_but_a_farewell_does_not(tmp_path, monkeypatch, caplog):
    with opened(Config.checked(state=tmp_path)) as service:
        with monkeypatch.context() as patch:
            patch.setattr(service.folder, "free_bytes", lambda: 0)
            with pytest.raises(LogError, match="disk is full"):
                service.log.append(Begin(sensor="s"))
            service.log.append(End(sensor="s", run="a", sequence=0, interrupted=True))
        service.log.append(Begin(sensor="s"))
    assert [record.message[:12] for record in caplog.records] == ["the disk is ", "the disk has"]
