//! The floor under a small step: three processes pass its bytes over loopback TCP, and do nothing else.

use std::io::{Read, Result, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::time::Instant;

const ROUNDS: u32 = 20_000;
/// A step's frame to a worker and from it, for 48 rows of ten `f64` logits.
const DOWN: usize = 4119;
const UP: usize = 3875;

fn main() -> Result<()> {
    let mut buffer = [0; DOWN];
    if let Some(address) = std::env::args().nth(1).filter(|argument| argument != "--bench") {
        let mut link = TcpStream::connect(address)?;
        link.set_nodelay(true)?;
        return (0..ROUNDS).try_for_each(|_| link.read_exact(&mut buffer).and_then(|()| link.write_all(&buffer[..UP])));
    }
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let (mut workers, mut links) = (Vec::new(), Vec::new());
    for _ in 0..2 {
        workers.push(Command::new(std::env::current_exe()?).arg(listener.local_addr()?.to_string()).spawn()?);
        links.push(listener.accept()?.0);
    }
    links.iter().try_for_each(|link| link.set_nodelay(true))?;
    let started = Instant::now();
    for _ in 0..ROUNDS {
        links.iter_mut().try_for_each(|link| link.write_all(&buffer))?;
        links.iter_mut().try_for_each(|link| link.read_exact(&mut buffer[..UP]))?;
    }
    println!("{}", f64::from(ROUNDS) / started.elapsed().as_secs_f64());
    workers.iter_mut().try_for_each(|worker| worker.wait().map(drop))
}
