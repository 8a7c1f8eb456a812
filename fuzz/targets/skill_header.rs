//! A `SKILL.md` means the same with either line ending.
#![no_main]
#![allow(dead_code)]

#[path = "../../crates/antler-agent/src/skills/header.rs"]
mod header;
#[path = "../../crates/antler-agent/src/skills/needs.rs"]
mod needs;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let parse = |text: &str| header::SkillHeader::parse(text, "SKILL.md".as_ref()).ok();
    let header = parse(text);
    if !text.contains('\r') {
        assert_eq!(parse(&text.replace('\n', "\r\n")), header);
    }
});
