"""The pure checks. Nothing here opens a connection."""

from ipaddress import IPv4Address, IPv6Address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluations.capture.addresses import Address, BadEndpoint, is_public


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1"),
        *("100.64.0.1", "224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1", "fd00::1"),
        *("fec0::1", "ff0e::1", "::ffff:10.0.0.1", "::10.0.0.1", "2002:a00:1::", "2001::1"),
    ],
)
def test_private_and_special_addresses_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1"])
def test_ordinary_addresses_are_public(address):
    assert is_public(address)


@given(st.ip_addresses(v=4))
def test_no_ipv6_spelling_makes_a_private_address_public(address: IPv4Address):
    tunnelled = IPv6Address(0x2002 << 112 | int(address) << 80)
    assert is_public(f"64:ff9b::{address}") == is_public(str(address))
    assert not any(map(is_public, [f"::ffff:{address}", f"::{address}", str(tunnelled)]))


@pytest.mark.parametrize("path", ["/v1", "/v1/", "/v1/chat/completions"])
def test_a_base_address_and_a_whole_one_are_the_same(path):
    address = Address.read(f" HTTPS://Agent.example.com{path}?api-version=1 ")
    assert address.url == "https://agent.example.com/v1/chat/completions?api-version=1"
    assert (address.host, address.port) == ("agent.example.com", 443)
    assert Address.read(address.url) == address


@pytest.mark.parametrize(
    "url",
    [
        *("", "example.com", "ftp://example.com", "https://me:secret@example.com"),
        *("https://example.com\\@other.example", "https://example.com:99999", "https://a b"),
        *("https://example.com/\r\nX: y", "https://example.com/" + "a" * 500, "https://[1]/"),
        *("https://a..example", f"https://{'a' * 64}.example"),
    ],
)
def test_an_unclear_address_is_refused(url):
    with pytest.raises(BadEndpoint):
        Address.read(url)


@pytest.mark.parametrize("url", ["https://localhost", "https://[::1]", "http://example.com"])
def test_an_address_that_is_plainly_private_or_unencrypted_is_refused_early(url):
    with pytest.raises(BadEndpoint):
        Address.read(url).check_looks_public()
