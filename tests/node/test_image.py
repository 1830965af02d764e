"""The image that buildah makes of the Dockerfile."""

from tests.manifests import container, pod
from tests.node.cache import run
from tests.node.images import MOORAGE, MOORAGE_TAGS, moorage_image

ENVIRONMENT_MIB_MAX = 200


def test_the_environment_is_small():
    size_mib = int(run("du", "-sm", moorage_image() / "content/root/opt/moorage").split()[0])
    assert size_mib <= ENVIRONMENT_MIB_MAX


def test_it_runs_as_its_own_user_and_group_and_has_the_libraries_that_are_loaded_late(cluster):
    script = "id && python -c 'import alembic.command, ldap3, moorage.fit.devices.cel, psycopg'"
    main = container(image=f"{MOORAGE}:{MOORAGE_TAGS[0]}", command=["sh", "-c", script])
    cluster.create(pod("probe", containers=[main], nodeName="b", restartPolicy="Never"))
    assert cluster.output("probe") == "uid=65532(moorage) gid=65532(moorage) groups=65532(moorage)\n"
