//! Keeps `office_oxide` from numbering the bulleted lists of a Word 97-2003 file.
//!
//! That crate treats every list level as numbered, unless the level's format is "none". So the format "bullet" is
//! changed to "none". The structures are those of [MS-DOC].

use std::io::{self, Cursor, Read, Seek, Write};

const BULLET: u8 = 0x17;
const NONE: u8 = 0xFF;
/// The header's `wIdent` from Word 97 on. Older files have no table of lists.
const WORD_97: [u8; 2] = [0xEC, 0xA5];
/// The header offset of `fcPlfLst` and `lcbPlfLst`, which give the offset and the size of the table of lists.
const LIST_TABLE_FIELDS: usize = 0x2E2;
const LIST_SIZE: usize = 28;
const LEVEL_SIZE: usize = 28;
/// The offset of the number format (`nfc`) within a level.
const FORMAT_OFFSET: usize = 4;

pub(super) fn disable_bullet_numbering(content: &[u8]) -> io::Result<Vec<u8>> {
    let mut file = cfb::CompoundFile::open(Cursor::new(content.to_vec()))?;
    let mut header = [0; LIST_TABLE_FIELDS + 8];
    file.open_stream("WordDocument")?.read_exact(&mut header)?;
    // `header` ends with the offset of the table of lists and its size, each in four bytes.
    let [.., a, b, c, d, _, _, _, _] = header;
    let lists_offset = u32::from_le_bytes([a, b, c, d]) as usize;
    let has_lists = !header.ends_with(&[0; 4]);
    if header.starts_with(&WORD_97) && has_lists {
        // The header's flag `fWhichTblStm` says which of two streams holds the tables.
        let stream_name = if header[0x0B] & 2 == 0 { "0Table" } else { "1Table" };
        let mut stream = file.open_stream(stream_name)?;
        let mut table = Vec::new();
        stream.read_to_end(&mut table)?;
        let lists = table.get_mut(lists_offset..);
        lists.and_then(change_formats).ok_or(io::ErrorKind::InvalidData)?;
        stream.rewind()?;
        stream.write_all(&table)?;
        stream.flush()?;
    }
    Ok(file.into_inner().into_inner())
}

/// `table` starts with the lists (`PlfLst`), followed by the levels (`LVL`) of each list.
fn change_formats(mut table: &mut [u8]) -> Option<()> {
    let read_u16 = |table: &mut &mut [u8]| {
        Some(usize::from(u16::from_le_bytes(
            *table.split_off_mut(..2)?.first_chunk()?,
        )))
    };
    let list_count = read_u16(&mut table)?;
    let lists = table.split_off_mut(..list_count * LIST_SIZE)?;
    // A list with the flag `fSimpleList` has one level, and any other list has nine.
    let level_count = lists
        .chunks(LIST_SIZE)
        .map(|list| if list[26] & 1 == 1 { 1 } else { 9 })
        .sum();
    for _ in 0..level_count {
        let level = table.split_off_mut(..LEVEL_SIZE)?;
        if level[FORMAT_OFFSET] == BULLET {
            level[FORMAT_OFFSET] = NONE;
        }
        // A level is followed by its character and paragraph properties, whose sizes are in bytes 24 and 25, and then
        // by its label's pattern. All three are skipped.
        table.split_off_mut(..usize::from(level[24]) + usize::from(level[25]))?;
        let pattern_length = read_u16(&mut table)?;
        table.split_off_mut(..2 * pattern_length)?;
    }
    Some(())
}

#[test]
fn only_the_format_of_a_bulleted_level_changes() {
    // The table has two lists of one level each. The properties and the pattern after each level also contain the byte
    // `BULLET`, which must not change there.
    let table = |second_format| {
        let list = [&[0; 26][..], &[1, 0]].concat();
        let level = |format| {
            [
                &[0, 0, 0, 0, format][..],
                &[0; 19],
                &[1, 2, 0, 0],
                &[BULLET; 3],
                &[1, 0, BULLET, 0],
            ]
            .concat()
        };
        [vec![2, 0], list.clone(), list, level(0), level(second_format)].concat()
    };
    let mut changed = table(BULLET);
    assert_eq!(change_formats(&mut changed), Some(()));
    assert_eq!(changed, table(NONE));
    assert_eq!(change_formats(&mut table(BULLET)[..70]), None);
}
