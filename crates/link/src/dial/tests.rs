//! Addresses and proxies as people write them.

use super::RelayAddress;
use super::proxy::is_listed;

#[test]
fn no_proxy_takes_names_domains_ports_and_ranges() {
    let list = "localhost, .corp.example,*.svc ,Partner.Example,10.0.0.0/8,[::1],gate:8443";
    let direct = ["localhost:1", "a.corp.example:443", "corp.example:1", "x.y.svc:1", "relay.partner.example:443"];
    for target in direct.into_iter().chain(["10.2.3.4:7700", "[::1]:7700", "gate:8443"]) {
        assert!(is_listed(list, target), "{target}");
    }
    for target in ["notcorp.example:443", "partner.example.evil:1", "11.0.0.1:1", "gate:443"] {
        assert!(!is_listed(list, target), "{target}");
        assert!(is_listed("*", target) && !is_listed("", target));
    }
}

#[test]
fn a_relay_is_a_port_or_a_websocket() {
    let dialled = |text: &str| {
        text.parse::<RelayAddress>().ok().map(|it| (it.host_and_port(), it.is_websocket(), it.is_secure()))
    };
    assert_eq!(dialled("hub.example:7700"), Some(("hub.example:7700".into(), false, false)));
    assert_eq!(dialled("[::1]:7700"), Some(("[::1]:7700".into(), false, false)));
    assert_eq!(dialled(" wss://hub.example/meet "), Some(("hub.example:443".into(), true, true)));
    assert_eq!(dialled("ws://hub.example:81"), Some(("hub.example:81".into(), true, false)));
    for wrong in
        ["hub.example", "https://hub.example/meet", "wss://", "wss://me:pw@hub/", "wss://hub:99999/", "hub:x", ""]
    {
        assert_eq!(dialled(wrong), None, "{wrong}");
    }
}
