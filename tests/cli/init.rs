//! Writing job files.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use crate::program::Folder;
use crate::tables::{job, two_classes};

fn read(folder: &Folder, name: &str) -> toml::Table {
    folder.read(name).parse().unwrap()
}

#[test]
fn a_written_job_trains_from_another_folder_whatever_the_names() {
    let folder = job(1, two_classes, "");
    folder.edit("labels.csv", "id,x0,label", "id,x0,\"it's \"\"a\"\" \\ #\"");
    for table in ["a/o'\"dd.csv", "b/o'\"dd.csv"] {
        folder.write(table, folder.read("w1.csv").replacen("id", "CustomerID", 1));
    }
    let mut command = folder.command("init labels.csv a/o'\"dd.csv b/o'\"dd.csv --job a/new.toml --label");
    assert!(command.arg("it's \"a\" \\ #").output().unwrap().status.success());
    assert_eq!(read(&folder, "a/new.toml")["coordinator"]["data"].as_str(), Some("../labels.csv"));
    folder.edit("a/new.toml", "# steps = COUNT", "steps = 1");
    folder.edit("a/new.toml", "# protect", "protect");
    assert_eq!(folder.json("train a/new.toml")["workers"], serde_json::json!(["o-dd", "o-dd-2"]));
}

#[test]
fn an_id_may_be_several_columns() {
    let folder = Folder::new();
    folder.write("a.csv", "branch,account,late\n1,1,0\n");
    folder.write("b.csv", "Account,Branch,age\n1,1,30\n");
    folder.run("init a.csv --id branch,account").succeeded();
    folder.run("init --add b.csv").succeeded();
    let job = read(&folder, "job.toml");
    assert_eq!(job["coordinator"]["id"], vec!["branch", "account"].into());
    assert_eq!(job["worker"][0]["id"], vec!["Branch", "Account"].into());
}

#[test]
fn init_guesses_only_what_is_clear_and_never_overwrites() {
    let folder = Folder::new();
    folder.write("a.csv", "person;paid;late;Split\nA;1;0;train\n");
    folder.write("b.csv", "customer,age\nA,30\n");
    folder.run("init a.csv b.csv").failed(2, &["a.csv", "\"person\", \"paid\"", "--id"]);
    folder.run("init a.csv b.csv --id person").failed(2, &["a.csv", "--label"]);
    folder.run("init a.csv b.csv --id person --label lat").failed(2, &["no column \"lat\"", "\"late\""]);
    folder.run("init a.csv b.csv --id person --label late").failed(2, &["b.csv", "\"customer\"", "--id"]);
    folder.run("init a.csv b.csv --id person --id customer --label late").succeeded();
    let job = read(&folder, "job.toml");
    assert_eq!(job["coordinator"]["split"].as_str(), Some("Split"));
    assert_eq!(job["worker"][0]["id"].as_str(), Some("customer"));
    folder.run("init a.csv --id person --label paid").failed(2, &["job.toml exists"]);
    assert_eq!(read(&folder, "job.toml"), job);
}

#[test]
fn a_partner_adds_itself_with_only_its_own_table() {
    let (holder, partner) = (job(1, two_classes, ""), Folder::new());
    holder.run("init labels.csv --job new.toml --address 127.0.0.1:7700").succeeded();
    assert!(holder.run("train new.toml").succeeded().stderr.contains("init --add"));
    holder.edit("new.toml", "# steps = COUNT", "steps = 1");
    let before = holder.read("new.toml") + "# A note without a line end";
    partner.write("job.toml", &before);
    partner.write("w1.csv", holder.read("w1.csv"));
    partner.run("init --add w1.csv").succeeded();
    let after = partner.read("job.toml");
    assert!(after.starts_with(&before));
    partner.run("init --add w1.csv --name W1").failed(2, &["already named", "--name"]);
    partner.run("init --add w1.csv --name ../w").failed(2, &["used for files"]);
    assert_eq!(partner.read("job.toml"), after);
    holder.write("new.toml", after);
    assert_eq!(holder.json("train new.toml")["workers"][0], "w1");
}

#[test]
fn adding_a_party_keeps_the_jobs_mode_and_no_table_takes_the_own_models_name() {
    let folder = job(2, two_classes, "");
    folder.write("alone.csv", folder.read("w1.csv"));
    folder.run("init labels.csv alone.csv --job new.toml").succeeded();
    assert_eq!(read(&folder, "new.toml")["worker"][0]["name"].as_str(), Some("alone-2"));
    std::fs::set_permissions(folder.path("new.toml"), Permissions::from_mode(0o660)).unwrap();
    folder.run("init --add w2.csv --job new.toml").succeeded();
    assert_eq!(folder.path("new.toml").metadata().unwrap().permissions().mode() & 0o777, 0o660);
}
