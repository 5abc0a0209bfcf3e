from stoker.plugin import NAME, SHOW, Attribute, Carrier, Collection, Property, RestType, Shape


class AddressGroup(RestType):
    """A set of networks that security group rules can name."""

    name = "Example::AddressGroup"
    collection = Collection("network", "/address-groups", "address_group", "address_groups")
    carrier = Carrier.DESCRIPTION
    properties = {
        "name": NAME,
        "addresses": Property(Shape.LIST, "Its CIDRs.", required=True, item=Property(Shape.STRING)),
    }
    attributes = {"addresses": Attribute("Its CIDRs, as Neutron writes them."), "show": SHOW}
