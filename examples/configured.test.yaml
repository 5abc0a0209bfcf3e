template: configured.yaml
parameters: {image: cirros}
tests:
  a new greeting keeps the server:
    - apply: {}
    - apply: {greeting: Welcome}
      guests: {page: {checksum: 0e2226b5}}
      expect: {changes: {page: update}, outputs: {checksum: 0e2226b5}}

  a web server that does not start fails the stack:
    - apply: {}
      guests: {booted: {status: FAILURE, reason: the web server did not start}}
      expect: {fails: the web server did not start}
