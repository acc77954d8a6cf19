"""Lists and exports, in the forms that their publishers give them. The entries are made up."""

import pytest

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.context.assets import read_assets
from flowgauge.service.context.indicators import read_indicators
from flowgauge.service.detector.identities import Asset

MISP = "uuid,event_id,category,type,value,comment,to_ids,date\n"
BLOCK, ADDRESS, DOMAIN = "203.0.113.0/24", "203.0.113.9", "bad.example"

LISTS = {
    "MISP": (
        MISP + 'a,7,Network,hostname,ok.example,"checks its link,\n# harmless",0,1\n'
        f"b,7,Network,domain|ip,{DOMAIN}|{ADDRESS},,1,1\n"
        "c,7,Payload,filename,invoice.zip,,1,1\nd,7,Payload,filename|md5,a.zip|00ff,,1,1\n"
        "e,7,Network,ip-dst|port,192.0.2.7|443,,1,1\nf,7,Other,text,notes.md,,1,1\n",
        {DOMAIN, ADDRESS, "192.0.2.7"},
        4,
    ),
    "ThreatFox": (
        '####\n# ip and domain list #\n# "first_seen_utc","ioc_id","ioc_value","ioc_type"\n'
        f'"2026-03-01 10:00:00", "1", "{ADDRESS}:8443", "ip:port"\n'
        f'"2026-03-01 10:00:00", "2", "{DOMAIN}", "domain"\n'
        '"2026-03-01 10:00:00", "3", "00ff", "md5_hash"\n# Number of entries: 3\n',
        {ADDRESS, DOMAIN},
        1,
    ),
    "MISP JSON": (
        '{"Event": {"Galaxy": [{"value": "ok.example"}],\n"Attribute": [\n'
        f'{{"type": "ip-dst", "value": "{ADDRESS}", "to_ids": true}},\n'
        '{"type": "domain", "value": "ok.example", "to_ids": false},\n'
        '{"type": "domain", "value": "ok.example", "to_ids": true, "deleted": true}]}}',
        {ADDRESS},
        0,
    ),
    "ThreatFox JSON": (
        f'{{"7": [{{"ioc_value": "{DOMAIN}", "ioc_type": "domain"}}]}}',
        {DOMAIN},
        0,
    ),
    "Feodo": (f'#\n"first_seen_utc","dst_ip","dst_port"\n"2026","{ADDRESS}","1"\n', {ADDRESS}, 0),
    "Feodo JSON": (f'[\n{{"ip_address": "{ADDRESS}", "hostname": "isp.example"}}]', {ADDRESS}, 0),
    "SSLBL": (f"# Firstseen,DstIP,DstPort\n2026-03-01 10:00:00,{ADDRESS},443\n", {ADDRESS}, 0),
    "URLhaus": (
        f'# id,url,urlhaus_link\n"1","http://{ADDRESS}:81/1","https://feed.example/"\n'
        '"2","https://shared.example/a.exe","https://feed.example/"\n',
        {ADDRESS},
        1,
    ),
    "Spamhaus": (f'{{"cidr":"{BLOCK}","sblid":"S"}}\n{{"type":"metadata"}}\n', {BLOCK}, 0),
    "DShield": ("# (1) start\n203.0.113.0\t203.0.113.255\t24\t9\tAS\tUS\ta@b.example", {BLOCK}, 0),
    "old DShield": ("Start\tEnd\tNetblock\n203.000.113.000\t203.000.113.255\t24\n", {BLOCK}, 0),
    "ranges": (
        "203.0.113.0 - 203.0.113.255\n192.0.2.1-192.0.2.3\n192.0.2.8-9\n192.0.2.9-192.0.2.1\n"
        "9.0.0.0-11.0.0.0\n192.0.2.77/40\n",
        {BLOCK, "192.0.2.1", "192.0.2.2/31", "192.0.2.8/31"},
        3,
    ),
    "a range in words": ("192.0.2.2 to 192.0.2.3\n", {"192.0.2.2/31"}, 0),
    "columns of ends": ("From,To\n2001:db8::,2001:db8::ff\n", {"2001:db8::/120"}, 0),
    "a mask": ("203.0.113.0 255.255.255.0\n", {BLOCK}, 0),
    "a column of masks": ("network;netmask\n203.0.113.0;255.255.255.0\n", {BLOCK}, 0),
    "two columns": (f"domain;ip\n{DOMAIN};\n;{ADDRESS}\n", {DOMAIN, ADDRESS}, 0),
    "a provider's domain": (f"ipAddress,isp,domain\n{ADDRESS},An ISP,isp.example\n", {ADDRESS}, 0),
    "a comment with titles": (f"# ip,domain\n{ADDRESS}\n{DOMAIN}\n", {ADDRESS, DOMAIN}, 0),
    "addresses in a row": (f"{ADDRESS}, 192.0.2.1\n", {ADDRESS, "192.0.2.1"}, 0),
    "hosts": (
        "127.0.0.1 localhost localhost.localdomain\nfe80::1%lo0 localhost\n0.0.0.0 0.0.0.0\n"
        f"0.0.0.0 {DOMAIN} b.example # see ok.example\n",
        {DOMAIN, "b.example"},
        0,
    ),
    "Adblock": (
        f"[Adblock Plus 2.0]\n! x\n||{DOMAIN}^\n@@||ok.example^\nok.example##.ad\n"
        "||ok.example^$third-party\n",
        {DOMAIN},
        3,
    ),
    "IPv6": ("[2001:db8::7]:443\nhttp://[2001:db8::8]/a\n", {"2001:db8::7", "2001:db8::8"}, 0),
}


@pytest.mark.parametrize(("text", "expected", "left_out"), LISTS.values(), ids=LISTS)
def test_a_list_gives_its_indicators_and_no_others(write, text, expected, left_out):
    listed = read_indicators(write(text))
    assert (listed.networks | listed.domains, len(listed.problems)) == (expected, left_out)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f'{{"cidr":"{BLOCK}"}}\n{{"cidr":"192.0', "neither JSON nor"),
        ("PK\x03\x04full.csv", "a zip archive"),
        ('{"error": "too many requests"}', "item 1 has no field"),
        (
            f'{MISP}a,7,N,domain,a.example,"oops,1,1\nb,7,N,domain,b.example,,1,1\n',
            "line 2: a quote",
        ),
    ],
)
def test_a_broken_download_is_refused_whole(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_indicators(write(text))


EXPORTS = {
    "NetBox devices": "Name,Role,IP Address,IPv4 Address\nws,,10.0.1.9/24,10.0.1.9/24\nnew,,,\n",
    "NetBox addresses": "IP Address,VRF,Role,DNS name\n10.0.1.9/24,,,ws\n",
    "Active Directory": '"DNSHostName","IPv4Address","Name"\n"ws.corp.example","10.0.1.9","ws"\n',
    "Windows DHCP": '#TYPE Microsoft.Management.Infrastructure.CimInstance\n"IPAddress","ScopeId",'
    '"AddressState","HostName"\n"10.0.1.9","10.0.1.0","Active","ws"\n'
    '"10.0.1.7","10.0.1.0","Declined","BAD_ADDRESS"\n',
    "with its network": "Network,IP,Name\n10.0.1.0/24,10.0.1.9 255.255.255.0,ws\n",
}


@pytest.mark.parametrize("text", EXPORTS.values(), ids=EXPORTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_an_export_names_one_host(write, text, encoding):
    assert read_assets(write(text.encode(encoding))) == [Asset("10.0.1.9", "ws")]


def test_a_name_holds_no_terminal_codes(write):
    assert read_assets(write("ip,name\n10.0.1.9,\x1b[2Jws\0\n"))[0].name == "?[2Jws"


def test_a_role_goes_to_an_interface_a_network_or_a_range_as_written(write):
    text = "address,role\n10.0.1.200/24,scanner\n10.0.2.0/24,scanner\n10.0.3.4 - 10.0.3.7,scanner\n"
    addresses = [asset.address for asset in read_assets(write(text))]
    assert addresses == ["10.0.1.200", "10.0.2.0/24", "10.0.3.4/30"]
