"""`./dev nodes`: keeps the real nodes up, for one test run after another."""

import signal
import sys
from contextlib import suppress

from moorage.model.errors import UserError
from tests.node.cache import check_programs
from tests.node.images import busybox_image, moorage_image
from tests.node.nodes import boot_nodes

try:
    check_programs()
    with suppress(KeyboardInterrupt), boot_nodes([busybox_image(), moorage_image()]) as folder:
        print(
            "The nodes a and b are ready. Ctrl-C stops them. In another terminal:",
            f"  MOORAGE_NODES={folder} ./dev test-node -k gang",
            f"  kubectl --kubeconfig {folder}/kubeconfig get nodes",
            f"  socat - UNIX:{folder}/a.shell",
            sep="\n",
            flush=True,
        )
        signal.pause()
except UserError as error:
    sys.exit(str(error))
