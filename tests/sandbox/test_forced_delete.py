"""A forced delete cannot be taken back."""

from contextlib import closing

from stoker.sandbox import Sandbox


def test_a_plain_delete_that_lands_during_a_forced_one_does_not_keep_the_server(clock):
    with closing(Sandbox(now=clock.now, duration=1, soft_delete=True)) as sandbox:
        fields = {"name": "it", "flavorRef": "1", "imageRef": sandbox.objects("image")[0].id, "networks": "none"}
        made = sandbox.request("compute", "POST", "/servers", body={"server": fields}, version="2.37")
        path = f"/servers/{made.body['server']['id']}"
        clock.skip(10)

        sandbox.request("compute", "POST", f"{path}/action", body={"forceDelete": None})
        sandbox.request("compute", "DELETE", path)
        clock.skip(10)

        assert sandbox.request("compute", "GET", path).status == 404
