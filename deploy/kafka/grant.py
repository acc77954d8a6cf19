"""Gives a Kafka user the least that its role needs. Run it with an administrator's settings."""

import contextlib
from pathlib import Path

import click
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType
from kafka.admin import ACLResourcePatternType as Match

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.config import Config
from flowgauge.service.log.interface import LogError
from flowgauge.service.log.kafka.cluster import Cluster

# Operations, a kind of resource, and its name. `{}` is the prefix, and `*` any ending.
ROLES = {
    "worker": [
        ("CREATE READ WRITE ALTER DESCRIBE_CONFIGS ALTER_CONFIGS", "TOPIC", "{}.*"),
        ("DELETE", "TOPIC", "{}.state"),
        ("READ", "GROUP", "{}"),
        ("WRITE", "TRANSACTIONAL_ID", "{}.*"),
    ],
    "sensor": [("WRITE", "TOPIC", "{}.records"), ("READ", "GROUP", "{}-follow-*")],
    "replayer": [("WRITE", "TOPIC", "{}.traffic")],
    "labeller": [("WRITE", "TOPIC", "{}.labels")],  # can teach every sensor's model
    "reader": [
        *(("READ", "TOPIC", f"{{}}.{topic}") for topic in ("alerts", "incidents", "scores")),
        ("READ", "GROUP", "{}-reader*"),
    ],
}


def acls_for(role: str, principal: str, prefix: str) -> list[ACL]:
    acls = []
    for operations, kind, name in ROLES[role]:
        match = Match.PREFIXED if name.endswith("*") else Match.LITERAL
        pattern = ResourcePattern(ResourceType[kind], name.format(prefix).removesuffix("*"), match)
        acls += [
            ACL(principal, "*", ACLOperation[operation], ACLPermissionType.ALLOW, pattern)
            for operation in operations.split()
        ]
    return acls


@click.command(help=__doc__)
@click.argument("role", type=click.Choice(list(ROLES)))
@click.argument("user")
@click.option("--kafka", metavar="BOOTSTRAP", required=True)
@click.option("--config", type=click.Path(exists=True, path_type=Path))
def grant(role: str, user: str, kafka: str, config: Path | None) -> None:
    try:
        cluster = Cluster(Config.load(config, kafka={"bootstrap": kafka}), [])
        with cluster.errors(), contextlib.closing(cluster.admin()) as admin:
            result = admin.create_acls(acls_for(role, f"User:{user}", cluster.settings.prefix))
    except (InputError, LogError) as error:
        raise click.ClickException(str(error)) from error
    if result["failed"]:
        raise click.ClickException(f"Kafka refused: {result['failed'][0].__name__}")
    click.echo(f"{user} is now a {role}.")


if __name__ == "__main__":
    grant()
