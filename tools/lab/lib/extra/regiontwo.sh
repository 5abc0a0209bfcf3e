# shellcheck shell=bash
# RegionTwo: a second Neutron with a database of its own, under the same Keystone.
declare_project regiontwo main regiontwo

spawn_regiontwo() { spawn_api regiontwo regiontwo neutron.wsgi.api 1 ASGI_WORKERS=1; }
prepare_regiontwo() { manage regiontwo neutron-db-manage --subproject neutron upgrade heads; }

bring_up_regiontwo() {
    once prepare_regiontwo
    run_project regiontwo
}
