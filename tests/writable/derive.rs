//! The layouts that `#[derive(Writable)]` gives.

use std::marker::PhantomData;

use bytes::Bytes;
use hrpc::writable::{IntWritable, Text};
use hrpc::{ErrorKind, Writable};
use hrpc_core::format::Objects;

use crate::support::{Color, Point, assert_layout, assert_refused, bytes, point, reader, writer};

#[test]
fn fields_are_written_in_order_as_java_primitives() {
    #[derive(Debug, PartialEq, Writable)]
    #[writable(class = "a.B")]
    struct All(bool, i8, u8, u16, i16, i32, i64, f32, f64, [u8; 2]);

    let all = All(true, -2, 254, 0x20ac, -300, 1, 2, 1.5, 2.5, [7, 8]);
    assert_layout(&all, "01 fe fe 20ac fed4 00000001 0000000000000002 3fc00000 4004000000000000 0708");
}

#[test]
fn each_string_encoding_spells_nul_and_astral_characters_its_own_way() {
    #[derive(Debug, PartialEq, Writable)]
    #[writable(class = "a.B")]
    struct Strings(
        #[writable(text)] String,
        #[writable(utf8)] String,
        #[writable(java_utf)] String,
        #[writable(string)] String,
        #[writable(string)] Option<String>,
    );

    let text = || "\0😀".to_owned();
    assert_layout(
        &Strings(text(), text(), text(), text(), None),
        "05 00f09f9880  0007 00eda0bdedb880  0008 c080eda0bdedb880  00000005 00f09f9880  ffffffff",
    );
}

#[test]
fn a_vec_is_a_count_and_bare_elements() {
    #[derive(Debug, PartialEq, Writable)]
    #[writable(class = "a.B")]
    struct Lists {
        points: Vec<Point>,
        #[writable(count = vint)]
        row: Vec<u8>,
        shared: Bytes,
        #[writable(text, count = i16)]
        names: Vec<String>,
        #[writable(vlong, count = i8)]
        grid: Vec<Vec<i64>>,
        #[writable(two_d)]
        table: Vec<Vec<IntWritable>>,
    }

    let lists = Lists {
        points: vec![point(1, 2)],
        row: vec![9],
        shared: Bytes::from_static(b"\x07"),
        names: vec!["a".into()],
        grid: vec![vec![128], vec![]],
        table: vec![vec![IntWritable(5)], vec![IntWritable(6)]],
    };
    assert_layout(
        &lists,
        "00000001 00000001 00000002 0170   01 09   00000001 07   0001 0161   02 01 8f80 00
         00000002 00000001 00000001 00000005 00000006",
    );
}

#[test]
fn a_field_may_be_optional_an_object_skipped_or_written_by_hand() {
    mod ordinal {
        use hrpc::writable::{Reader, Writer};

        use crate::support::Color;

        pub(super) fn write(color: &Color, writer: &mut Writer) -> hrpc::Result<()> {
            writer.write_i32(*color as i32);
            Ok(())
        }

        pub(super) fn read(reader: &mut Reader) -> hrpc::Result<Color> {
            Ok(if reader.read_i32()? == 0 { Color::Red } else { Color::Green })
        }
    }

    #[derive(Debug, PartialEq, Writable)]
    #[writable(class = "a.B")]
    struct Mixed {
        #[writable(optional, vint)]
        present: Option<i32>,
        #[writable(optional)]
        absent: Option<Point>,
        #[writable(object)]
        null: Option<String>,
        #[writable(skip)]
        cache: Vec<usize>,
        #[writable(with = ordinal)]
        by_ordinal: Color,
        by_name: Color,
    }

    let (by_ordinal, by_name) = (Color::Green, Color::Red);
    assert_layout(
        &Mixed { present: Some(5), absent: None, null: None, cache: vec![], by_ordinal, by_name },
        "01 05  00  'io/Writable' 'io/ObjectWritable$NullInstance' 'java.lang.String'  00000001  03524544",
    );
}

#[test]
fn constants_are_named_as_java_names_them() {
    #[derive(Debug, PartialEq, Writable)]
    #[writable(enum = "a.B")]
    enum Names {
        DarkGreen,
        HTTPServer,
        Utf8,
        #[writable(name = "lower")]
        Renamed,
    }

    for (constant, name) in [
        (Names::DarkGreen, "DARK_GREEN"),
        (Names::HTTPServer, "HTTP_SERVER"),
        (Names::Utf8, "UTF8"),
        (Names::Renamed, "lower"),
    ] {
        assert_layout(&constant, &hex::encode(Text::from(name).to_bytes().unwrap()));
    }
    assert_refused(Names::from_bytes(bytes("0158")), ErrorKind::InvalidData, "enum a.B has no constant X");
}

#[derive(Debug, PartialEq, Writable)]
#[writable(class = "a.Command")]
enum Command {
    #[writable(class = "a.Command$Register")]
    Register,
    #[writable(class = "a.Move")]
    Move {
        #[writable(vint)]
        steps: i32,
    },
    Point(Point),
}

#[test]
fn a_family_names_the_class_of_each_value() {
    #[derive(Debug, PartialEq, Writable)]
    #[writable(class = "a.Any")]
    enum Any {
        Text(Text),
        Command(Command),
    }

    for (command, notation) in [
        (Command::Register, "'a.Command$Register'"),
        (Command::Move { steps: 3 }, "'a.Move' 03"),
        (Command::Point(point(1, 2)), "'demo.Point' 00000001 00000002 0170"),
    ] {
        let mut writer = writer(Objects::V4);
        writer.write_object(&command).unwrap();
        assert_eq!(writer.finish().unwrap(), bytes(&format!("'a.Command' {notation}")));
        let any: Any = reader(Objects::V4, bytes(&format!("'a.Any' {notation}"))).read_object().unwrap();
        assert_eq!(any, Any::Command(command));
    }
}

#[test]
fn a_family_is_not_guessed_from_bare_bytes() {
    assert_refused(Command::from_bytes(vec![3]), ErrorKind::InvalidData, "which subclass of a.Command");
}

#[test]
fn a_generic_writable_starts_with_the_index_of_its_type() {
    #[derive(Debug, PartialEq, Writable)]
    #[writable(class = "a.Either", generic)]
    enum Either {
        Text(Text),
        Int(IntWritable),
    }

    assert_layout(&Either::Text("a".into()), "00 0161");
    assert_layout(&Either::Int(7.into()), "01 00000007");
    assert_refused(Either::from_bytes(vec![2]), ErrorKind::InvalidData, "a.Either has no type at index 2");
}

#[test]
fn a_type_may_be_generic_and_contain_itself() {
    const CLASS: &str = "a.Tree";

    #[derive(Debug, PartialEq, Writable)]
    #[writable(class = CLASS)]
    struct Tree<T, Unit> {
        value: T,
        #[writable(count = vint)]
        children: Vec<Tree<T, Unit>>,
        #[writable(skip)]
        unit: PhantomData<Unit>,
    }

    let leaf = Tree::<i16, String> { value: 2, children: vec![], unit: PhantomData };
    assert_layout(&Tree { value: 1, children: vec![leaf], unit: PhantomData }, "0001 01 0002 00");
    assert_eq!(Tree::<Text, ()>::CLASS, "a.Tree");
}

/// Only has to compile.
#[allow(dead_code, non_camel_case_types, non_upper_case_globals)]
#[no_implicit_prelude]
mod hygiene {
    use ::hrpc as renamed;

    struct Result;
    struct Option;
    struct Ok;
    struct Some;
    struct str;
    struct writer;
    const reader: () = ();

    #[derive(renamed::Writable)]
    #[writable(class = "a.B", crate = renamed)]
    struct Fields {
        reader: i32,
        r#type: i32,
        #[deprecated]
        old: i32,
        #[cfg(false)]
        absent: Missing,
    }

    #[derive(renamed::Writable)]
    #[writable(class = "a.Empty")]
    struct Empty;

    #[derive(renamed::Writable)]
    #[writable(enum = "a.E")]
    enum Constants {
        None,
        Err = 5,
    }

    #[derive(renamed::Writable)]
    #[writable(class = "a.F")]
    enum Family<T> {
        Some(T),
        #[writable(class = "a.G")]
        Ok(i32),
    }
}

#[test]
fn a_fault_is_named_by_its_path() {
    #[derive(Debug, hrpc::Writable)]
    #[writable(class = "demo.Job")]
    struct Job {
        #[writable(java_utf)]
        r#type: String,
    }
    #[derive(Debug, hrpc::Writable)]
    #[writable(class = "demo.Batch")]
    struct Batch {
        jobs: Vec<Job>,
    }
    let batch = |last: usize| Batch { jobs: [1, last].map(|length| Job { r#type: "a".repeat(length) }).into() };
    let bytes = batch(2).to_bytes().unwrap();
    let unreadable = Batch::from_bytes(bytes[..bytes.len() - 1].to_vec()).unwrap_err();
    for error in [batch(1 << 16).to_bytes().unwrap_err(), unreadable] {
        assert!(error.to_string().starts_with("at `jobs[1].type`: "), "{error}");
    }
}
