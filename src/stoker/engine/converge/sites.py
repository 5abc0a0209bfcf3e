"""Works out in which region and project a holder's stack lies."""

from msgspec.structs import replace

from stoker.cloud import CloudError, NoRegion
from stoker.engine.converge.tree import Node
from stoker.engine.state.ledger import unplaced
from stoker.model.errors import InputError, Problem
from stoker.model.sites import UNKNOWN_SITE, SecretLogin, Site
from stoker.model.values import is_known, is_secret
from stoker.resources.base import ResourceType
from stoker.resources.holder import Destination, HolderType
from stoker.resources.wanted import Wanted

# Heat's clients match this sentence.
_NO_REGION_IN_HEAT = (
    'Cannot establish connection to Heat endpoint at region "{0}" due to '
    '"public endpoint for orchestration service in {0} region not found"'
)


async def site_of(node: Node, kind: ResourceType, wanted: Wanted) -> Site:
    """The cloud is asked only about a site that no copy of the holder has yet, so that an outage holds up no plan."""
    tree, above = node.stack.tree, node.stack.site
    if tree.options.offline or not above.is_known:
        return above
    if not (isinstance(kind, HolderType) and kind.has_destination):
        _refuse_moved_across(node)
        return above
    asked = kind.destination(wanted.properties)
    if wanted.opaque or not is_known(list(asked)):
        return UNKNOWN_SITE
    if not (asked.region or asked.secret):
        return above
    try:
        site = await _site(node, asked)
    except CloudError as error:
        if node.open:  # It may never exist.
            return UNKNOWN_SITE
        is_plain = isinstance(error, NoRegion) and not (asked.secret or is_secret(wanted.marked["context"]))
        problem = Problem(str(error), in_heat=_NO_REGION_IN_HEAT.format(asked.region) if is_plain else "")
        raise InputError(tree.world.dialect.reworded(node.located(problem, "properties", "context"))) from None
    if tree.options.importing and site != above:
        message = "the import of a stack in another region or cloud is not supported"
        hint = (
            "Heat keeps that as a stack of its own there. Import that one by itself, with its own --region or --cloud."
        )
        raise InputError(node.located(Problem(message, hint=hint), "properties", "context"))
    return site


async def _site(node: Node, asked: Destination) -> Site:
    cloud, above = node.stack.tree.world.cloud, node.stack.site
    own_project, own_region = cloud.known_account or await cloud.account()
    region = str(asked.region) if asked.region else above.region
    site = replace(above, region="" if region == own_region else region)
    if asked.secret:  # A secret's reference is a URL that ends in its id.
        secret = str(asked.secret).rstrip("/").rpartition("/")[2]
        login = SecretLogin(secret, *above.place, str(asked.ca_cert or ""), bool(asked.insecure))
        site = replace(site, logins=(*above.logins, login))
        recorded = (it.site for it in node.copies if it.site.login and it.site.login.secret == secret)
        # The secret must go on leading to the project that has the objects.
        if known := next(recorded, None):
            project = known.project
        else:
            project = await cloud.project_of(site)
        site = replace(site, project="" if project == own_project else project)
    if site != above and all(it.site != site for it in node.copies):
        await cloud.at(site).account()
    return site


def _refuse_moved_across(node: Node) -> None:
    """A resource that was moved into a stack which did not exist yet may turn out to be in the wrong place."""
    ledger, site = node.stack.tree.ledger, node.stack.site
    for copy in node.copies or ledger.copies_of(unplaced(node.stack.path), node.definition.name):
        if copy.site.place != site.place and not copy.is_aside and copy.kind == (node.kind and node.kind.name):
            message = f"{node.path} was moved or adopted from {copy.site}, but its stack is in {site}"
            raise InputError(Problem(message, node.location(), "Move it back, or release it."))
