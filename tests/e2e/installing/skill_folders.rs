//! The same commands on a `SKILL.md` folder.

use super::*;

fn write_skill(alice: &Alice, advice: &str) -> PathBuf {
    let folder = alice.folder.path().join("download");
    fs::create_dir_all(folder.join("references")).unwrap();
    fs::write(
        folder.join("SKILL.md"),
        format!("---\nname: roses\ndescription: Prunes roses.\n---\n{advice}\n"),
    )
    .unwrap();
    fs::write(folder.join("references/calendar.md"), "March").unwrap();
    folder
}

#[test]
fn a_skill_is_added_updated_switched_removed_and_brought_back() {
    let alice = small_home();
    alice.configure("[addons.skills]\nsource = \"bundled:skills\"\ngrants.skills = true");
    let _daemon = alice.start();
    let read = || alice.call("skill_read", json!({"name": "roses"}));
    let folder = write_skill(&alice, "Cut low.");
    fs::write(folder.join(".env"), "KEY=1").unwrap();
    std::os::unix::fs::symlink(alice.path("alice.toml"), folder.join("outside.md")).unwrap();
    assert_has(addon(&alice, "add download --yes").ok(), "references/calendar.md");
    assert_has(read().ok(), "Cut low.");
    assert!(!alice.path("skills/roses/.env").exists() && !alice.path("skills/roses/outside.md").exists());

    write_skill(&alice, "Cut high.");
    assert_has(addon(&alice, "update roses download/SKILL.md --yes").ok(), "~ SKILL.md");
    assert_has(read().ok(), "Cut high.");
    addon(&alice, "rollback roses").ok();
    for (away, state, back) in [("disable", json!("disabled"), "enable"), ("remove", Value::Null, "rollback")]
    {
        addon(&alice, &format!("{away} roses")).ok();
        assert_has(read().failure(), "There is no skill");
        assert_eq!(listed(&alice, "roses")["state"], state);
        addon(&alice, &format!("{back} roses")).ok();
        assert_has(read().ok(), "Cut low.");
    }
}

#[test]
fn a_bad_or_unwanted_skill_changes_nothing() {
    let alice = small_home();
    let folder = write_skill(&alice, "Cut low.");
    assert_refused(&alice, "add download", "pass --yes");
    addon(&alice, "add download --yes").ok();
    assert_refused(&alice, "add download --yes", "installed already");
    assert_refused(&alice, "remove ../workspace", "there is no addon");
    fs::File::create(folder.join("film.mp4")).unwrap().set_len(1 << 30).unwrap();
    assert_refused(&alice, "update roses download --yes", "64 MiB");
    fs::write(folder.join("SKILL.md"), "---\nname: roses\n---\n").unwrap();
    assert_refused(&alice, "update roses download --yes", "no `description`");
}
