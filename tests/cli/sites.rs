//! Two sites on loopback. Each has a folder with its own table, its own copy of the job and its own ledger.

use serde_json::Value;

use crate::program::{Background, Ended, Folder, free_address};

pub const HOLDER: &str = "holder";
pub const BANK: &str = "bank";

pub struct Sites {
    pub folder: Folder,
    address: String,
    /// By row: the bank's columns, each with a mean of 50 and a deviation of about 10.
    pub values: Vec<Vec<f64>>,
}

/// What one site's copy of the job has under `[coordinator]`, under `[[worker]]`, and after that.
#[derive(Clone, Copy, Default)]
pub struct Lines<'a> {
    pub own: &'a str,
    pub worker: &'a str,
    pub rest: &'a str,
}

pub fn normal(draws: &mut fastrand::Rng) -> f64 {
    (0..12).map(|_| draws.f64()).sum::<f64>() - 6.0
}

pub fn id(row: usize) -> String {
    format!("C{row:05}")
}

impl Sites {
    /// The bank has so many `rows` and `columns`. The label holder has a column `a`, and a label that needs the bank's first.
    pub fn new(rows: usize, columns: usize) -> Self {
        let mut draws = fastrand::Rng::with_seed(7);
        let values =
            Vec::from_iter((0..rows).map(|_| Vec::from_iter((0..columns).map(|_| 50.0 + 10.0 * normal(&mut draws)))));
        let sites = Self { folder: Folder::new(), address: free_address(), values };
        let names = String::from_iter((0..columns).map(|column| format!(",x{column}")));
        let line = |(row, values): (usize, &Vec<f64>)| {
            id(row) + &String::from_iter(values.iter().map(|it| format!(",{it:.3}"))) + "\n"
        };
        sites.folder.write(
            "bank/bank.csv",
            format!("id{names}\n{}", String::from_iter(sites.values.iter().enumerate().map(line))),
        );
        sites.labels("y,a", |_, values| {
            let own = normal(&mut draws);
            format!("{},{own:.3}", own + (values[0] - 50.0) / 10.0 + 1.5 * normal(&mut draws) > 1.0)
        });
        sites.agree(Lines::default());
        sites
    }

    /// Writes the label holder's table, with the `cells` for each row and the bank's values there.
    pub fn labels(&self, names: &str, mut cells: impl FnMut(usize, &[f64]) -> String) {
        let lines = self.values.iter().enumerate().map(|(row, values)| format!("{},{}\n", id(row), cells(row, values)));
        self.folder.write("holder/labels.csv", format!("id,{names}\n{}", String::from_iter(lines)));
    }

    pub fn write_job(&self, site: &str, Lines { own, worker, rest }: Lines<'_>) {
        let address = &self.address;
        let job = format!(
            "[coordinator]\naddress = '{address}'\ndata = '../holder/labels.csv'\nid = 'id'\nlabel = 'y'\n{own}\n\
             [[worker]]\nname = 'bank'\nrole = 'worker-feature'\ndata = '../bank/bank.csv'\nid = 'id'\n{worker}\n{rest}\n"
        );
        self.folder.write(&format!("{site}/job.toml"), job);
    }

    /// Gives both the same job.
    pub fn agree(&self, lines: Lines<'_>) {
        [HOLDER, BANK].iter().for_each(|site| self.write_job(site, lines));
    }

    /// A site's command line. An `@` in the `options` stands for its folder.
    pub fn line(site: &str, options: &str) -> String {
        let name = if site == HOLDER { "coordinator" } else { BANK };
        format!("node --name {name} --config @/job.toml --ledger @/ledger {options}").replace('@', site)
    }

    pub fn start(&self, site: &str, options: &str) -> Background {
        self.folder.start(&Self::line(site, options))
    }

    /// The label holder's end, and the bank's.
    pub fn run(&self, options: &str) -> [Ended; 2] {
        [HOLDER, BANK].map(|site| self.start(site, options)).map(Background::wait)
    }

    #[track_caller]
    pub fn succeed(&self, options: &str) -> [Ended; 2] {
        self.run(options).map(Ended::succeeded)
    }

    /// Holds that `site` refuses by a `term` and says what to write, and that the other is told the term.
    #[track_caller]
    pub fn refuse(&self, options: &str, site: &str, term: &str) -> String {
        let mut ends = self.run(options);
        ends.rotate_left(usize::from(site == BANK));
        let [owner, other] = ends;
        other.failed(1, &[&format!("its `{term}`")]);
        for site in [HOLDER, BANK] {
            assert_eq!(self.ledger(site)["refusals"].as_array().unwrap().last().unwrap()["term"], term);
        }
        let said = owner.failed(2, &[&format!("write `{term} = ")]).stderr;
        said.split_once("write `").unwrap().1.split_once('`').unwrap().0.into()
    }

    pub fn ledger(&self, site: &str) -> Value {
        self.folder.json(&format!("ledger --ledger {site}/ledger"))["ledgers"][0].take()
    }

    /// The numbers and the rows' scores that the bank's ledger says it has opened.
    pub fn opened(&self) -> [u64; 2] {
        let ledger = self.ledger(BANK);
        let scored = ledger["days"].as_object().unwrap().values().map(|day| day["served"].as_u64().unwrap());
        [ledger["sums"].as_u64().unwrap(), scored.sum()]
    }

    /// The digest of the run in a folder, as the bank was sent it.
    pub fn digest_at_bank(&self, out: &str) -> String {
        let log = self.folder.read(&format!("bank/{out}/bank.log"));
        log.rsplit_once("\"digest\":\"").unwrap().1[..64].into()
    }

    pub fn summary(&self, out: &str) -> Value {
        self.folder.read(&format!("holder/{out}/summary.json")).parse().unwrap()
    }

    /// One of a shard's tensors.
    pub fn tensor(&self, shard: &str, name: &str) -> Vec<f64> {
        let bytes = std::fs::read(self.folder.path(&format!("{shard}.safetensors"))).unwrap();
        let tensors = safetensors::SafeTensors::deserialize(&bytes).unwrap();
        tensors.tensor(name).unwrap().data().as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect()
    }
}
