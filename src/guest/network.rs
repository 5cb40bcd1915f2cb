//! A guest's one Ethernet card. It is set up through rtnetlink(7), which unlike the ioctls needs no `unsafe`.

use std::net::Ipv4Addr;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType, netdevice};

const CARD: &str = "eth0";
const PREFIX_BITS: u8 = 24;
/// A step's packet fits one frame, and under emulation each frame is costly.
const MTU: u32 = 9000;
const DRAIN_LIMIT: Duration = Duration::from_secs(5);

const HEADER_BYTES: usize = 16;
const RTM_NEWLINK: u16 = 16;
const RTM_NEWADDR: u16 = 20;
const NLM_F_REQUEST: u16 = 1;
const NLM_F_ACK: u16 = 4;
const AF_INET: u8 = 2;
const IFA_LOCAL: u16 = 2;
const IFLA_MTU: u16 = 4;
const IFF_UP: u32 = 1;

/// Gives the card its address and brings it up.
pub(super) fn configure(address: Ipv4Addr) -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    let card = netdevice::name_to_index(&socket, CARD)?.to_ne_bytes();

    // An `ifaddrmsg`, then one attribute: its length, its type and the address.
    let attribute = [&8u16.to_ne_bytes()[..], &IFA_LOCAL.to_ne_bytes(), &address.octets()].concat();
    request(&socket, RTM_NEWADDR, &[&[AF_INET, PREFIX_BITS, 0, 0][..], &card, &attribute].concat())?;

    // An `ifinfomsg`: family and type, the card, its flags, and which flags to change. Then one attribute.
    let link = [[0; 4], card, IFF_UP.to_ne_bytes(), IFF_UP.to_ne_bytes()].concat();
    request(
        &socket,
        RTM_NEWLINK,
        &[&link[..], &8u16.to_ne_bytes(), &IFLA_MTU.to_ne_bytes(), &MTU.to_ne_bytes()].concat(),
    )
}

fn request(socket: &OwnedFd, kind: u16, body: &[u8]) -> io::Result<()> {
    let length = (HEADER_BYTES + body.len()) as u32;
    let flags = NLM_F_REQUEST | NLM_F_ACK;
    let message = [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], body].concat();
    rustix::net::send(socket, &message, SendFlags::empty())?;

    // The answer is a header, then zero or a negated errno.
    let mut answer = [0; HEADER_BYTES + 4];
    rustix::net::recv(socket, &mut answer, RecvFlags::empty())?;
    let [.., a, b, c, d] = answer;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(-code)),
    }
}

/// Frames sent and received.
pub(super) fn frame_counts() -> Option<(u64, u64)> {
    let count = |name| fs::read_to_string(format!("/sys/class/net/{CARD}/statistics/{name}")).ok()?.trim().parse().ok();
    Some((count("tx_packets")?, count("rx_packets")?))
}

/// Waits for peers to acknowledge what was sent: powering off would lose a last message that the kernel still holds.
pub(super) fn drain() {
    let start = Instant::now();
    while start.elapsed() < DRAIN_LIMIT && has_unacknowledged_bytes() {
        thread::sleep(Duration::from_millis(20));
    }
}

fn has_unacknowledged_bytes() -> bool {
    // After the heading, a socket's fifth field is `SEND_QUEUE:RECEIVE_QUEUE` in hexadecimal.
    let sockets = fs::read_to_string("/proc/net/tcp").unwrap_or_default();
    let mut queues = sockets.lines().skip(1).filter_map(|line| line.split_whitespace().nth(4));
    queues.any(|queues| !queues.starts_with("00000000:"))
}
