"""Runs the service: the worker, the HTTP interface and any feeders, until one of them ends."""

import contextlib
import functools
import gc
import logging
import signal
import socket
import sqlite3
import sys
import threading
from collections.abc import Callable, Iterator

import uvicorn

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.api.app import create_app
from flowgauge.service.api.context import Service
from flowgauge.service.config import Config
from flowgauge.service.context.detections import RuleFiles
from flowgauge.service.context.files import ContextFiles
from flowgauge.service.files.classifiers import load_classifier
from flowgauge.service.files.models import load_model
from flowgauge.service.log.access import TOKEN_FILE, announced, own_secret
from flowgauge.service.log.folder import InUseError, StateFolder
from flowgauge.service.log.interface import Log
from flowgauge.service.log.local import LocalLog
from flowgauge.service.sensor.sensor import Defaults
from flowgauge.service.sensor.warm_up import warm_up
from flowgauge.service.store.retention import Retention
from flowgauge.service.store.store import Store
from flowgauge.service.store.summaries.listing import folder_of
from flowgauge.service.tasks.archiver import keep_history
from flowgauge.service.tasks.context_watcher import first_context, watch_context
from flowgauge.service.tasks.notifier import Notifier
from flowgauge.service.tasks.rule_watcher import first_rules, watch_rules
from flowgauge.service.tasks.settler import settle_verdicts
from flowgauge.service.worker import Worker

Feeder = Callable[[Service, threading.Event], None]

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def opened(config: Config) -> Iterator[Service]:
    """The service's parts, with the state folder locked. Nothing runs yet."""
    files, rules = ContextFiles(), RuleFiles()
    defaults = _defaults(config, files, rules)
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(contextlib.closing(_state_folder(config)))
        folder.private("scratch", emptied=True)
        stack.enter_context(_naming_a_damaged_view(folder))
        store = _store(folder, config)
        stack.callback(store.close)
        log = stack.enter_context(contextlib.closing(_log(folder, store, config)))
        publishes_scores = bool(config.kafka.bootstrap) and config.kafka.publish_scores
        worker = Worker(log, defaults, publishes_scores)
        yield Service(config, folder, store, log, worker, files, rules)


def _defaults(config: Config, files: ContextFiles, rules: RuleFiles) -> Defaults:
    return Defaults(
        load_model(config.model),
        config.threshold,
        config.label_budget,
        home=tuple(config.home),
        max_channels=config.max_channels,
        max_hosts=config.max_hosts,
        max_flows=config.max_flows,
        names=config.names,
        every_alert=config.every_alert,
        finding_threshold=config.finding_threshold,
        classifier=load_classifier(config.classifier),
        shadow_classifier=load_classifier(config.shadow_classifier),
        context=first_context(files, config),
        detections=first_rules(rules, files, config),
    )


@contextlib.contextmanager
def _naming_a_damaged_view(folder: StateFolder) -> Iterator[None]:
    """Damage deep inside it shows only in use, and most of it may still be worth saving."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        if not _is_damage(error):
            raise
        remedy = "restore a backup, or move this folder away and the sensors go on without it"
        raise InputError(folder.path / "view", f"it is damaged ({error}); {remedy}") from error


def _is_damage(error: BaseException | None) -> bool:
    return type(error) is sqlite3.DatabaseError  # its subclasses are a full disk, a lock or a bug


def _store(folder: StateFolder, config: Config) -> Store:
    path = folder.private("view") / ("kafka.sqlite" if config.kafka.bootstrap else "local.sqlite")
    retention = Retention(config.retention_days, config.stored_connections, config.summaries_mb)
    if not path.exists() and any(folder_of(path).glob("*/*.parquet")):
        folder.report_damage(f"{path} is gone, and with it the list of files", folder_of(path))
    try:
        return Store(path, retention)
    except InputError as error:
        if not _is_damage(error.__cause__):
            raise
        folder.report_damage(
            f"{error}; a new view takes its place", *path.parent.glob(f"{path.stem}.*")
        )
        return Store(path, retention)


def _state_folder(config: Config) -> StateFolder:
    if config.state or not config.kafka.bootstrap:
        return StateFolder(config.state_folder)
    number = 1  # a worker's folder is only a cache, so any free one will do
    while True:
        with contextlib.suppress(InUseError):
            return StateFolder(config.state_folder / f"worker-{number}")
        number += 1


def _log(folder: StateFolder, store: Store, config: Config) -> Log:
    if not config.kafka.bootstrap:
        return LocalLog(folder, store, config)
    from flowgauge.service.log.kafka.log import KafkaLog

    return KafkaLog(folder, store, config)


class Server:
    """Listens as soon as it is made. Each feeder gets a thread, and an event that stops it."""

    def __init__(self, service: Service, *feeders: Feeder) -> None:
        config = service.config
        self._service, self._feeders, self._socket = service, feeders, _listen(*config.address)
        host, port = self._socket.getsockname()[:2]
        scheme = "https" if config.tls_key else "http"
        self.url = f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"
        self._ensure_token()
        self._failure: BaseException | None = None
        self._reloading = threading.Lock()
        self._http = uvicorn.Server(
            uvicorn.Config(
                create_app(service),
                log_config=None,
                access_log=False,
                lifespan="off",
                ws="none",
                timeout_graceful_shutdown=3,
                ssl_certfile=config.tls_certificate,
                ssl_keyfile=config.tls_key,
            )
        )

    def link(self, query: str = "") -> str:
        """To the console. If no token is set it carries the one that was made, so never log it."""
        if self._service.config.all_tokens:
            return f"{self.url}/{query}"
        return f"{self.url}/{query}#token={own_secret(self._service.folder.path)}"

    def run(self, reload: Callable[[], Config] | None = None) -> None:
        """Until a signal, `stop` or a failure. On SIGHUP it takes its settings from `reload`."""
        if reload:
            signal.signal(
                signal.SIGHUP,
                lambda *_: threading.Thread(target=self.reload, args=(reload,)).start(),
            )
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGHUP})  # one may have waited
        sys.setswitchinterval(0.0002)  # a request takes the GIL many times, behind a busy worker
        logger.info("listening", extra={"url": self.url, "state": str(self._service.folder.path)})
        with contextlib.ExitStack() as stack:  # stops them in reverse: the feeders first
            host, port = self._socket.getsockname()[:2]
            stack.enter_context(announced(host, port, self._service.folder.path))
            tasks: list[Feeder] = [
                _work,
                keep_history,
                Notifier(self.url),
                watch_context,
                watch_rules,
                settle_verdicts,
                *self._feeders,
            ]
            own = [functools.partial(task, self._service) for task in tasks]
            for task in (*self._service.log.tasks(), *own):
                stop = threading.Event()
                thread = threading.Thread(target=self._watched, args=(task, stop), daemon=True)
                thread.start()
                stack.callback(thread.join)
                stack.callback(stop.set)
            self._http.run([self._socket])
        if self._failure:
            raise self._failure

    def reload(self, load: Callable[[], Config]) -> None:
        """Settings with any fault change nothing."""
        config = self._service.config
        with self._reloading:
            try:
                new, refused = config.reloaded(load())
                files = self._service.files, self._service.rule_files
                self._service.worker.defaults = _defaults(new, *files)
            except (InputError, OSError) as error:
                logger.error("the settings stay as they were: %s", error)
                return
            changed = [name for name, value in new if getattr(config, name) != value]
            vars(config).update(new)  # in place, since every part holds this one object
            self._ensure_token()
        if refused:
            logger.warning("these settings take a restart: %s", ", ".join(refused))
        logger.info("reloaded the settings", extra={"changed": changed})

    def stop(self) -> None:
        """Makes `run` return. Any thread may call this."""
        self._http.should_exit = True

    def _ensure_token(self) -> None:
        if not self._service.config.all_tokens:
            own_secret(self._service.folder.path)
            file = str(self._service.folder.path / TOKEN_FILE)
            logger.info("no token is set, so the one in this file is needed", extra={"file": file})

    def _watched(self, task: Callable[[threading.Event], None], stop: threading.Event) -> None:
        try:
            task(stop)
        except BaseException as error:  # noqa: BLE001  (raised again by `run`)
            self._failure = error
            self.stop()


def _work(service: Service, stop: threading.Event) -> None:
    warm_up(service.worker.defaults.model)
    gc.freeze()  # so that a collection need not visit what was imported
    service.worker.run(stop)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"{host}:{port}", f"cannot listen: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
