"""Drivers for VPNs and taps that wire up nothing, and report at once what an agent would report."""

from neutron_lib import constants
from neutron_taas.db.taas_db import Taas_db_Mixin as TapRecords
from neutron_vpnaas.services.vpn.service_drivers import base_ipsec, ipsec_validator


class NoAgent:
    def vpnservice_updated(self, context, router_id, **details):
        pass


class NullVpn(base_ipsec.BaseIPsecVPNDriver):
    def __init__(self, service_plugin):
        super().__init__(service_plugin, ipsec_validator.IpsecVpnValidator(self))

    def create_rpc_conn(self):
        self.agent_rpc = NoAgent()

    def create_ipsec_site_connection(self, context, connection):
        up = {"status": constants.ACTIVE, "updated_pending_status": True}
        report = {"id": connection["vpnservice_id"], "ipsec_site_connections": {connection["id"]: up}, **up}
        self.service_plugin.update_status_by_agent(context, [report])


class NullTaps:
    def __init__(self, service_plugin):
        self.plugin = service_plugin

    def create_tap_service_postcommit(self, change):
        active = {"tap_service": {"status": constants.ACTIVE}}
        TapRecords.update_tap_service(self.plugin, change._plugin_context, change.tap_service["id"], active)

    def create_tap_flow_postcommit(self, change):
        active = {"tap_flow": {"status": constants.ACTIVE}}
        TapRecords.update_tap_flow(self.plugin, change._plugin_context, change.tap_flow["id"], active)

    def delete_tap_service_precommit(self, change):
        TapRecords.delete_tap_service(self.plugin, change._plugin_context, change.tap_service["id"])

    def delete_tap_flow_precommit(self, change):
        TapRecords.delete_tap_flow(self.plugin, change._plugin_context, change.tap_flow["id"])

    def ignore(self, change):
        pass

    create_tap_service_precommit = create_tap_flow_precommit = ignore
    delete_tap_service_postcommit = delete_tap_flow_postcommit = ignore
