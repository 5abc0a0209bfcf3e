"""Where one service words or does a common thing in its own way."""

import pytest

from stoker import InputError
from stoker.cloud import LOOKUPS, Cloud, CloudError, OverQuota, Reply, SandboxTransport, Unanswered

BALANCERS = LOOKUPS["octavia.loadbalancer"].collection


class Scripted(SandboxTransport):
    """It gives the replies that are lined up, and then the sandbox's."""

    def __init__(self, bench, *replies, logins=()):
        super().__init__(bench.sandbox, bench)
        self.replies, self.logins, self.sent = list(replies), list(logins), []
        self.cloud = Cloud(self, bench)

    async def account(self):
        if self.logins:
            raise Unanswered("Keystone is busy", self.logins.pop(0))
        return await super().account()

    async def send(self, request):
        self.sent.append(request)
        return self.replies.pop(0) if self.replies else await super().send(request)


@pytest.mark.parametrize(
    ("service", "reply"),
    [
        ("database", Reply(413, {"overLimit": {"message": "This request was rate-limited."}}, {"Retry-After": "7"})),
        ("object-store", Reply(498, "Slow down", {"Retry-After": "7"})),
    ],
)
def test_a_throttled_write_is_sent_again_when_the_service_says(bench, service, reply):
    script = Scripted(bench, reply, Reply(200, "done"))

    assert (bench.run(script.cloud.post(service, "/a", {})), bench.now()) == ("done", 7)


@pytest.mark.parametrize(
    ("service", "reply"),
    [
        ("database", Reply(413, {"overLimit": {"message": "Quota exceeded for resources: ['instances']."}})),
        ("block-storage", Reply(413, {"overLimit": {"message": "Too many volumes"}}, {"Retry-After": "0"})),
        ("key-manager", Reply(403, {"description": "Creation not allowed because a quota has been reached"})),
        ("dns", Reply(413, {"code": 413, "type": "over_quota", "message": "Too many zones."})),
    ],
)
def test_a_quota_is_known_in_each_wording(bench, service, reply):
    with pytest.raises(OverQuota):
        bench.run(Scripted(bench, reply).cloud.post(service, "/a", {}))


def test_a_reply_with_no_text_names_the_service_and_the_status(bench):
    with pytest.raises(CloudError, match=r"Mistral answered with status 406 \(Not Acceptable\)"):
        bench.run(Scripted(bench, Reply(406)).cloud.get("workflowv2", "/a"))


def test_a_next_page_is_found_under_a_key_that_is_not_the_lists(bench):
    link = [{"rel": "next", "href": "http://a.invalid/?marker=1"}]
    pages = Reply(200, {"flavorprofiles": [1], "flavorprofile_links": link}), Reply(200, {"flavorprofiles": [2]})

    assert bench.run(Scripted(bench, *pages).cloud.list("load-balancer", "/a", "flavorprofiles")) == [1, 2]


def test_a_busy_keystone_is_asked_again_but_not_for_ever(bench):
    assert bench.run(Scripted(bench, logins=[429, 503]).cloud.account())
    with pytest.raises(InputError, match="Keystone is busy"):
        bench.run(Scripted(bench, logins=[503] * 5).cloud.account())


def test_a_poll_finds_new_balancers_in_one_list_however_many_are_older(bench):
    subnet = bench.run(bench.cloud.resolve("neutron.subnet", "private-subnet"))

    def make(count):
        return bench.run_all([bench.cloud.create(BALANCERS, {"vip_subnet_id": subnet}) for _ in range(count)])

    make(60)
    bench.run(bench.sleep(10))
    new = make(3)
    bench.calls()

    bench.run_all([bench.cloud.wait(BALANCERS, it, lambda seen: seen["provisioning_status"] == "ACTIVE") for it in new])

    assert set(bench.calls()) == {"GET /lbaas/loadbalancers"}
