//! What each party receives where a lead has followers, and what becomes of a message that the coordinator changes on its way.

use super::tampering::in_part;
use std::collections::BTreeSet;
use std::fs;

use base::cause::Cause;
use base::error::Result;
use base::node::NodeId;

use super::disk;
use super::views::looks_uniform;
use crate::job::{Job, Site, Train};
use crate::protocol::alignment::Records;
use crate::protocol::linear;
use crate::protocol::product::Product;
use crate::protocol::session::Control;
use crate::protocol::shares::Shares;
use crate::protocol::trees::{self, FollowedNode};
use crate::protocol::tunnels::Relayed;
use crate::protocol::{Message, encoding};
use crate::runtime::checkpoint::NoCheckpoints;
use crate::wiretap::{self, Tap};

const COORDINATOR: NodeId = NodeId::COORDINATOR;
const LEAD: NodeId = NodeId::worker(0);
const FOLLOWERS: [NodeId; 2] = [NodeId::worker(1), NodeId::worker(2)];
const TREES: &str = "kind = 'trees'\ndepth = 3";
const KINDS: [&str; 3] = [TREES, "kind = 'linear'", "kind = 'scorecard'"];

/// Each of three workers has a column that is mostly zero, so its bits and its sums are far from uniform.
fn train(model: &str, tap: &mut Tap<'_>) -> Result<()> {
    let folder = disk::folder();
    let value = |row: usize, party: u8| {
        blake3::hash(&[&row.to_le_bytes()[..], &[party]].concat()).as_bytes()[0].saturating_sub(200) / 8
    };
    let table = |name: &str, cell: &dyn Fn(usize) -> String| {
        let lines = String::from_iter((0..1024).map(|row| format!("r{row},{}\n", cell(row))));
        fs::write(folder.path().join(format!("{name}.csv")), format!("id,{name}\n{lines}")).unwrap();
    };
    table("y", &|row| (1..4).any(|party| value(row, party) > 2).to_string());
    let mut text = "[coordinator]\ndata = 'y.csv'\nid = 'id'\nlabel = 'y'\n".to_owned();
    for party in 1..4 {
        table(&format!("w{party}"), &|row| format!("{}.5", value(row, party)));
        text += &format!("[[worker]]\nname = 'w{party}'\nrole = 'worker-feature'\ndata = 'w{party}.csv'\nid = 'id'\n");
    }
    fs::write(folder.path().join("job.toml"), format!("{text}[model]\n{model}\n[train]\nsteps = 4")).unwrap();
    let job = Job::read(&folder.path().join("job.toml")).unwrap();
    wiretap::run(&Train::new(&job, folder.path(), &NoCheckpoints, |_| String::new(), Site::replay(true)), tap)
}

/// Every message, with the node that it went to.
struct Views(Vec<(NodeId, Vec<u8>)>);

impl Views {
    fn of(model: &str) -> Self {
        let mut messages = Vec::new();
        train(model, &mut |to, message| messages.push((to, message.clone()))).unwrap();
        Self(messages)
    }

    fn each<M: Message>(&self, node: NodeId) -> Vec<M> {
        self.0
            .iter()
            .filter(|(to, _)| *to == node)
            .filter_map(|(_, bytes)| Some(encoding::decode(bytes).ok()?.0))
            .collect()
    }

    fn kinds<M: Message + std::fmt::Debug>(&self, node: NodeId) -> String {
        let name = |message: M| format!("{message:?}").chars().take_while(char::is_ascii_alphabetic).collect();
        Vec::from_iter(BTreeSet::<String>::from_iter(self.each(node).into_iter().map(name))).join(" ")
    }
}

#[test]
fn a_follower_is_sent_no_share_and_only_sealed_vectors() {
    for model in KINDS {
        let views = Views::of(model);
        for follower in FOLLOWERS {
            assert_eq!(views.kinds::<Shares>(follower), "");
            let requests = if model == TREES {
                views.kinds::<trees::Request>(follower)
            } else {
                views.kinds::<linear::Request>(follower)
            };
            assert_eq!(
                requests,
                if model == TREES { "Follow Sizes Splits Truncate" } else { "Done OthersInputs Step Sum" }
            );
            let sealed = views
                .each(follower)
                .into_iter()
                .filter_map(|it| if let Product::Encrypted(it) = it { Some(it.0) } else { None });
            let sealed = Vec::from_iter(sealed);
            assert!(sealed.len() > 4 && sealed.iter().all(|bytes| looks_uniform(bytes)), "{model}");
        }
    }
}

#[test]
fn all_that_the_coordinator_gets_of_a_follower_is_masked() {
    for model in KINDS {
        let views = Views::of(model);
        let sums = views
            .each(COORDINATOR)
            .into_iter()
            .filter_map(|it| if let Product::Sums(it) = it { Some(it.0) } else { None });
        let bits = views.each(COORDINATOR).into_iter().map(|Records(words)| words.0);
        for words in [Vec::from_iter(sums.flatten()), Vec::from_iter(bits.flatten())] {
            assert!(words.len() > 20 && looks_uniform(bytemuck::cast_slice(&words)), "{model}");
        }

        // The same hints go to the coordinator in the clear, so it could tell if the lead's copy were not sealed.
        let hints = views
            .each(COORDINATOR)
            .into_iter()
            .filter_map(|it| if let Product::Hints(it) = it { Some(it.0[0]) } else { None });
        let (hints, relayed) = (Vec::from_iter(hints), views.each::<Relayed>(COORDINATOR));
        assert!(relayed.len() == 2 && relayed == views.each(LEAD));
        let has_hint = |bytes: &[u8]| bytes.windows(8).any(|word| hints.iter().any(|hint| hint.to_le_bytes() == word));
        assert!(!relayed.iter().any(|it| has_hint(&it.0.0)));
    }
}

#[test]
fn the_place_of_a_followers_split_is_padded_afresh_in_each_run() {
    let places = |views: Views| {
        let levels = FOLLOWERS.into_iter().flat_map(|follower| views.each(follower));
        let nodes = levels.flat_map(|it| if let trees::Request::Splits(nodes) = it { nodes.0 } else { Vec::new() });
        Vec::from_iter(
            nodes.filter_map(|node| if let FollowedNode::OwnSplit(place) = node { Some(place) } else { None }),
        )
    };
    let [first, second] = [(); 2].map(|()| places(Views::of(TREES)));
    let same = first.iter().zip(&second).filter(|(a, b)| a == b).count();
    assert!(first.len() == second.len() && first.len() >= 8 && same <= first.len() / 2, "{first:?} {second:?}");
}

/// Gives the cause of the run's failure, once `spoil` has changed the first `M` for a `receiver` that it says Some of.
fn spoilt<M: Message>(model: &str, receiver: NodeId, spoil: impl Fn(&mut M) -> Option<()>) -> (Cause, String) {
    let mut is_spoilt = false;
    let ended = train(model, &mut |to, bytes| {
        if let Ok((mut message, _)) = encoding::decode::<M>(bytes)
            && to == receiver
            && !is_spoilt
            && spoil(&mut message).is_some()
        {
            is_spoilt = true;
            bytes.clear();
            encoding::encode(&message, bytes);
        }
    });
    let error = ended.expect_err("a message was changed");
    (error.cause(), error.to_string())
}

#[test]
fn a_change_to_what_the_coordinator_passes_on_is_named() {
    for at in [0, 1000, 30_000] {
        let (cause, message) = spoilt(TREES, LEAD, |Relayed(bytes)| bytes.0.get_mut(at).map(|byte| *byte ^= 1));
        assert!(
            cause == Cause::BrokeProtocol(COORDINATOR) && message.contains("has changed a message from w2"),
            "{message}"
        );
    }
    let (_, message) = spoilt(TREES, LEAD, |it| {
        if let Control::Tunnel(bytes) = it { bytes.0.last_mut().map(|byte| *byte ^= 1) } else { None }
    });
    assert!(message.contains("the handshake that came from w2 does not fit"), "{message}");
}

#[test]
fn a_request_that_does_not_fit_a_follower_or_the_lead_is_named() {
    let follower = FOLLOWERS[0];
    let causes = [
        spoilt(TREES, follower, in_part!(trees::Request::Follow { trees, .. } => trees.0[0].1.0.push(7))),
        spoilt(TREES, follower, in_part!(trees::Request::Follow { trees, .. } => trees.0[0].0 = u32::MAX)),
        spoilt(TREES, follower, in_part!(trees::Request::Splits(nodes) => nodes.0.pop())),
        spoilt(TREES, follower, in_part!(trees::Request::Sizes(sizes) => sizes.most_bins = 0)),
        spoilt(TREES, LEAD, in_part!(trees::Request::Owners(trees) => trees.0.iter_mut().for_each(|it| it.0.fill(9)))),
        spoilt(TREES, follower, in_part!(Product::Inputs { inputs, .. } => inputs.0.pop())),
        spoilt(TREES, follower, in_part!(Product::Inputs { vectors, .. } => *vectors = u32::MAX)),
        // Its `explain` does not allow that.
        spoilt(KINDS[2], follower, |it| {
            (*it == linear::Request::Step).then(|| *it = linear::Request::Totals(follower))
        }),
    ];
    assert_eq!(causes.map(|(cause, _)| cause), [Cause::BrokeProtocol(COORDINATOR); 8]);
    let short =
        spoilt(TREES, COORDINATOR, |it| if let Product::Sums(words) = it { words.0.pop().map(drop) } else { None });
    assert_eq!(short.0, Cause::BrokeProtocol(follower));
}
