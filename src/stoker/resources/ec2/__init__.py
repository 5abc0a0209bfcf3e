"""EC2's types, made of Nova's, Neutron's and Cinder's objects."""

TYPES = {
    "AWS::EC2::EIP": "eip",
    "AWS::EC2::EIPAssociation": "eip_association",
    "AWS::EC2::Instance": "instance",
    "AWS::EC2::InternetGateway": "gateway",
    "AWS::EC2::NetworkInterface": "network_interface",
    "AWS::EC2::RouteTable": "route_table",
    "AWS::EC2::SecurityGroup": "security_group",
    "AWS::EC2::Subnet": "subnet",
    "AWS::EC2::SubnetRouteTableAssociation": "route_table",
    "AWS::EC2::VPC": "vpc",
    "AWS::EC2::VPCGatewayAttachment": "gateway",
    "AWS::EC2::Volume": "volume",
    "AWS::EC2::VolumeAttachment": "volume",
}
