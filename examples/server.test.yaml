template: server.yaml
cloud: {images: [debian-12], external_networks: [ext-net]}
parameters: {image: debian-12, public_network: ext-net}
tests:
  a broken server is replaced behind the same address:
    - apply: {}
    - fail: server
    - heal: {}
      expect: {changes: {server: replace}}
