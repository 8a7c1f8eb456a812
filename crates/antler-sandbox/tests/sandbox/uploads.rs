use antler_sandbox::{UploadName, Workspace};
use futures::future::join_all;

use crate::Fixture;

async fn upload(files: &Workspace, name: &str, content: &str) -> String {
    let mut staged = files.stage_upload(UploadName::new(name).unwrap()).await.unwrap();
    staged.write(content.as_bytes()).await.unwrap();
    staged.commit().await.unwrap().filename
}

#[tokio::test]
async fn only_different_content_gets_a_new_name() {
    let fixture = Fixture::new();
    for (content, stored) in [
        ("one", "a.md"),
        ("two", "a_1.md"),
        ("one", "a.md"),
        ("two", "a_1.md"),
        ("", "a_2.md"),
    ] {
        assert_eq!(upload(&fixture.files, "a.md", content).await, stored);
    }
    assert_eq!(fixture.text("/mnt/user-data/uploads/a.md").await, "one");
}

#[tokio::test]
async fn simultaneous_uploads_of_one_name_are_all_kept() {
    let fixture = Fixture::new();
    join_all(["1", "2", "3", "4", "5"].map(|content| upload(&fixture.files, "a", content))).await;
    assert_eq!(fixture.files.uploads().await.unwrap().len(), 5);
}

#[tokio::test]
async fn an_upload_never_writes_through_a_link() {
    let fixture = Fixture::new();
    fixture
        .set_up("echo kept > target; ln -s ../workspace/target ../uploads/a.md")
        .await;
    assert_eq!(upload(&fixture.files, "a.md", "new").await, "a_1.md");
    fixture.files.delete_upload("a.md").await.unwrap();
    assert_eq!(fixture.text("/mnt/user-data/workspace/target").await, "kept\n");
}

#[tokio::test]
async fn an_abandoned_upload_leaves_only_the_provisional_marker() {
    let fixture = Fixture::new();
    drop(fixture.files.stage_upload(UploadName::new("a").unwrap()).await.unwrap());
    let entries = fixture.host("home/threads/one").read_dir().unwrap();
    let names: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(names, [".provisional"]);
}
