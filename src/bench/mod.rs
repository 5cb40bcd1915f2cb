//! What the benchmarks use that is not part of the library's interface. Nothing here is promised to last.

pub(crate) mod wiretap;

use std::io::{self, Write};
use std::path::Path;
use std::sync::mpsc;

use base::node::NodeId;
use mpc::random::SecretRandom;
use mpc::transfer::base::Offer;
use mpc::transfer::{extension, silent};
use table::{Layout, Table};

/// Makes `batches` batches of at least `size` random transfers, from nothing, with a thread for each side. Gives the
/// bytes that crossed.
pub fn silent_transfers(batches: usize, size: usize) -> usize {
    const HONEST: &str = "both sides are this program";
    let random = &mut SecretRandom::new().expect("the system has random numbers");
    let (offer, point) = Offer::new(random);
    let (sender, answers) = extension::Sender::new(&point, random).expect(HONEST);
    let (mut receiver, first) = silent::Receiver::new(extension::Receiver::new(offer, &answers).expect(HONEST), random);
    let mut sender = silent::Sender::new(sender, &first, random).expect(HONEST);
    let (post, messages) = mpsc::sync_channel(4);
    let mut send = move |_| post.send(sender.extend(size)).map(|()| drop(std::hint::black_box(sender.take())));
    std::thread::spawn(move || (0..batches).try_for_each(&mut send));
    let receive = |message: Vec<u8>| {
        std::hint::black_box(receiver.extend(size, &message).expect(HONEST));
        message.len()
    };
    point.len() + answers.as_flattened().len() + first.len() + messages.into_iter().map(receive).sum::<usize>()
}

/// Trains a job into `out`, and writes all that its parties receive of protected messages and of matching ids. Each
/// message follows a byte for the node that it went to, and its length in four.
pub fn record_views(job: &Path, out: &Path, views: &mut impl Write) -> io::Result<()> {
    let mut written = Ok(());
    let mut record = |to: NodeId, message: &mut Vec<u8>| {
        if written.is_ok() {
            written =
                views.write_all(&[&[to.index() as u8][..], &(message.len() as u32).to_le_bytes(), message].concat());
        }
    };
    wiretap::train(job, out, &mut record).map_err(|error| io::Error::other(error.to_string()))?;
    written
}

/// Reads a table whose id is `id`, as a job of version 2 would, and gives how many rows it has.
pub fn load_table(path: &Path) -> io::Result<usize> {
    let layout = Layout { id: vec!["id".into()], ..Layout::default() };
    let table =
        Table::read(path, &layout, None, &Default::default()).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(table.ids().len())
}
