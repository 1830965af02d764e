"""In whose name a pod runs."""

import msgspec

from moorage.admission.policy import TRUST, Policy
from moorage.admission.review import DeniedError, Request, Requester
from moorage.admission.template import Template
from moorage.model.meta import Labels
from moorage.queues.identity import USER_INFO, User, read_user

UNCHANGEABLE = "user info annotation change is not allowed"


class ImpostorError(DeniedError):
    """The requester named another user, and may not."""


def identity_of(policy: Policy, request: Request, pod: Template) -> Labels:
    """The annotation that a new pod or template is to have, if any. Raises `DeniedError`."""
    if policy.settings.bypasses_auth:
        return {}
    # A claim is checked even where it has no effect yet: the namespace may be sent to the scheduler later.
    if pod.user_info:
        return {USER_INFO: _checked(policy, request.user_info, pod.user_info)}
    return {USER_INFO: stamp(request.user_info)} if policy.reaches_scheduler(request.namespace, pod) else {}


def stamp(requester: Requester) -> str:
    return msgspec.json.encode(User(requester.username, requester.groups)).decode()


def names(claim: str, requester: Requester) -> bool:
    try:
        return read_user(claim).user == requester.username
    except ValueError:
        return False


def _checked(policy: Policy, requester: Requester, claim: str) -> str:
    if policy.may_name_others(requester):
        try:
            read_user(claim)
        except ValueError as error:
            example = '{"user": "ada", "groups": ["dev"]}'
            raise DeniedError(f"{USER_INFO} cannot be read: {error}. Write it like {example}.") from None
        return claim
    if names(claim, requester):
        return stamp(requester)  # A copy of one's own object. Nothing else in the claim is believed.
    policy.require(*TRUST)
    raise ImpostorError(
        f"user {requester.username} with groups [{','.join(requester.groups)}] is not allowed to set user annotation. "
        f"Remove {USER_INFO}, or have the user listed in admissionController.accessControl.externalUsers."
    )
