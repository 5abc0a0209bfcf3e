heat_template_version: 2021-04-16

description: A server with a generated password, and a data volume that outlives the server's replacement.

parameters:
  image: {type: string, default: cirros, constraints: [custom_constraint: glance.image]}
  flavor: {type: string, default: m1.tiny, constraints: [custom_constraint: nova.flavor]}
  network: {type: string, default: private, constraints: [custom_constraint: neutron.network]}
  password_generation:
    type: string
    default: "1"
    description: Change it to get a new password, and so a new server.

resources:
  password:
    type: OS::Heat::RandomString
    properties:
      length: 24
      salt: {get_param: password_generation}

  setup:
    type: OS::Heat::CloudConfig
    properties:
      cloud_config:
        write_files:
          - path: /etc/database-password
            permissions: "0600"
            content: {get_attr: [password, value]}

  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks:
        - network: {get_param: network}
      user_data_format: RAW
      user_data: {get_resource: setup}

  data:
    type: OS::Cinder::Volume
    properties:
      size: 1

  attachment:
    type: OS::Cinder::VolumeAttachment
    properties:
      instance_uuid: {get_resource: server}
      volume_id: {get_resource: data}

outputs:
  address:
    value: {get_attr: [server, first_address]}
  password:
    value: {get_attr: [password, value]}
