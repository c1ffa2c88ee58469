//! Writes class files in the shapes that `protoc` and `javac` give, so that `hrpc import` is tested without Java.

use std::io::Write;
use std::path::{Path, PathBuf};

use prost::Message;
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::prost_types::{
    DescriptorProto, FieldDescriptorProto, FileDescriptorProto, MethodDescriptorProto, ServiceDescriptorProto,
};

pub(crate) const HADOOP: &str = "org/apache/hadoop/thirdparty/protobuf";
pub(crate) const HBASE: &str = "org/apache/hbase/thirdparty/com/google/protobuf";

/// An annotation's class, and its elements.
pub(crate) type Annotation<'a> = (&'a str, &'a [(&'a str, Element<'a>)]);

pub(crate) enum Element<'a> {
    Text(&'a str),
    Long(i64),
    True,
    Class(&'a str),
}

pub(crate) enum Op<'a> {
    Text(&'a str),
    NewArray,
    Call(&'a str, &'a str),
    GetText(&'a str, &'a str),
    PutText(&'a str, &'a str),
}

#[derive(Clone, Default)]
pub(crate) struct Class {
    name: String,
    is_interface: bool,
    constants: Vec<u8>,
    constant_count: u16,
    interfaces: Vec<Vec<u8>>,
    fields: Vec<Vec<u8>>,
    methods: Vec<Vec<u8>>,
    attributes: Vec<Vec<u8>>,
}

impl Class {
    pub(crate) fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    pub(crate) fn interface(name: &str, parents: &[&str], annotations: &[Annotation<'_>]) -> Self {
        let mut class = Self { is_interface: true, ..Self::new(name) };
        class.interfaces = parents.iter().map(|parent| class.class(parent)).collect();
        class.attributes = vec![class.annotations(annotations)];
        class
    }

    pub(crate) fn version_id(mut self, version: i64) -> Self {
        let value = self.long(version);
        let attributes = counted(&[self.attribute("ConstantValue", value)]);
        let field = [vec![0, 0x19], self.utf8("versionID"), self.utf8("J"), attributes].concat();
        self.fields.push(field);
        self
    }

    pub(crate) fn declares(mut self, name: &str, descriptor: &str, annotations: &[Annotation<'_>]) -> Self {
        let attributes = counted(&[self.annotations(annotations)]);
        let method = [vec![4, 1], self.utf8(name), self.utf8(descriptor), attributes].concat();
        self.methods.push(method);
        self
    }

    pub(crate) fn runs(mut self, name: &str, ops: &[Op<'_>]) -> Self {
        const TEXT: &str = "Lorg/apache/hadoop/io/Text;";
        let mut code = Vec::new();
        for op in ops {
            let (opcode, operand) = match *op {
                Op::Text(text) => (0x13, self.pointing(8, text)),
                Op::NewArray => (0xbd, self.class("java/lang/String")),
                Op::Call(class, method) => (0xb8, self.member(10, class, method, "()V")),
                Op::GetText(class, field) => (0xb2, self.member(9, class, field, TEXT)),
                Op::PutText(class, field) => (0xb3, self.member(9, class, field, TEXT)),
            };
            code.push(opcode);
            code.extend(operand);
        }
        code.push(0xb1);
        let body = [&[0, 9, 0, 9][..], &(code.len() as u32).to_be_bytes(), &code, &[0; 4]].concat();
        let attributes = counted(&[self.attribute("Code", body)]);
        let method = [vec![0, 8], self.utf8(name), self.utf8("()V"), attributes].concat();
        self.methods.push(method);
        self
    }

    pub(crate) fn entry(mut self) -> (String, Vec<u8>) {
        let name = self.name.clone();
        let flags = if self.is_interface { vec![6, 1] } else { vec![0, 1] };
        let head = [flags, self.class(&name), self.class("java/lang/Object")].concat();
        let lists = [&self.interfaces, &self.fields, &self.methods, &self.attributes].map(|list| counted(list));
        let start = [0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, 52];
        let count = (self.constant_count + 1).to_be_bytes();
        (format!("{name}.class"), [&start[..], &count, &self.constants, &head, &lists.concat()].concat())
    }

    fn annotations(&mut self, annotations: &[Annotation<'_>]) -> Vec<u8> {
        let annotations = Vec::from_iter(annotations.iter().map(|(class, elements)| {
            let elements = Vec::from_iter(elements.iter().map(|(name, element)| {
                let (tag, value) = match *element {
                    Element::Text(text) => (b's', self.utf8(text)),
                    Element::Long(number) => (b'J', self.long(number)),
                    Element::True => (b'Z', self.constant(3, &[0, 0, 0, 1])),
                    Element::Class(class) => (b'c', self.utf8(&format!("L{class};"))),
                };
                [self.utf8(name), vec![tag], value].concat()
            }));
            [self.utf8(&format!("Lorg/apache/hadoop/{class};")), counted(&elements)].concat()
        }));
        self.attribute("RuntimeVisibleAnnotations", counted(&annotations))
    }

    fn attribute(&mut self, name: &str, body: Vec<u8>) -> Vec<u8> {
        [self.utf8(name), (body.len() as u32).to_be_bytes().into(), body].concat()
    }

    fn member(&mut self, tag: u8, class: &str, name: &str, descriptor: &str) -> Vec<u8> {
        let names = [self.utf8(name), self.utf8(descriptor)].concat();
        let parts = [self.class(class), self.constant(12, &names)].concat();
        self.constant(tag, &parts)
    }

    fn class(&mut self, name: &str) -> Vec<u8> {
        self.pointing(7, name)
    }

    fn pointing(&mut self, tag: u8, text: &str) -> Vec<u8> {
        let text = self.utf8(text);
        self.constant(tag, &text)
    }

    fn long(&mut self, number: i64) -> Vec<u8> {
        let index = self.constant(5, &number.to_be_bytes());
        self.constant_count += 1;
        index
    }

    fn utf8(&mut self, text: &str) -> Vec<u8> {
        let bytes = Vec::from_iter(text.bytes().flat_map(|byte| if byte == 0 { vec![0xc0, 0x80] } else { vec![byte] }));
        self.constant(1, &[&(bytes.len() as u16).to_be_bytes()[..], &bytes].concat())
    }

    /// Gives the new constant's index.
    fn constant(&mut self, tag: u8, body: &[u8]) -> Vec<u8> {
        self.constants.push(tag);
        self.constants.extend(body);
        self.constant_count += 1;
        self.constant_count.to_be_bytes().into()
    }
}

fn counted(items: &[Vec<u8>]) -> Vec<u8> {
    [(items.len() as u16).to_be_bytes().into(), items.concat()].concat()
}

/// What `protoc` writes for `file`. The descriptor is split over several strings, as a long one is.
pub(crate) fn generated(outer: &str, runtime: &str, file: &FileDescriptorProto, imports: &[&str]) -> Vec<Class> {
    let parts = Vec::from_iter(
        file.encode_to_vec().chunks(50).map(|part| String::from_iter(part.iter().map(|&byte| char::from(byte)))),
    );
    let library = format!("{runtime}/Descriptors$FileDescriptor");
    let mut ops = vec![Op::Text("a version check"), Op::NewArray];
    ops.extend(parts.iter().map(|part| Op::Text(part)));
    ops.extend(imports.iter().map(|class| Op::Call(class, "getDescriptor")));
    ops.extend([Op::Call(&library, "internalBuildGeneratedFileFrom"), Op::Text("a field's name")]);
    let mut classes = vec![Class::new(outer).runs("<clinit>", &ops), Class::new(&format!("{outer}$MessageOrBuilder"))];
    for service in file.service.iter().map(|service| format!("{outer}${}", service.name())) {
        classes.push(Class::new(&service).runs("getDescriptor", &[Op::Call(outer, "getDescriptor")]));
        classes.push(Class::interface(&format!("{service}$BlockingInterface"), &[], &[]));
    }
    classes
}

pub(crate) fn file(name: &str, package: &str, imports: &[&str], messages: Vec<DescriptorProto>) -> FileDescriptorProto {
    let (name, package) = (Some(name.into()), Some(package.into()));
    let dependency = imports.iter().map(|&import| import.into()).collect();
    FileDescriptorProto { name, package, dependency, message_type: messages, ..Default::default() }
}

/// A message whose fields are numbered in order. A field's type is a full name, or else empty for a string.
pub(crate) fn message(name: &str, fields: &[(Label, &str, &str)]) -> DescriptorProto {
    let field = fields.iter().zip(1..).map(|(&(label, name, kind), number)| FieldDescriptorProto {
        name: Some(name.into()),
        number: Some(number),
        label: Some(label.into()),
        r#type: kind.is_empty().then_some(Type::String.into()),
        type_name: (!kind.is_empty()).then(|| kind.into()),
        ..Default::default()
    });
    DescriptorProto { name: Some(name.into()), field: field.collect(), ..Default::default() }
}

/// A service whose methods all take and give the message `kind`.
pub(crate) fn service(name: &str, kind: &str, methods: &[&str]) -> ServiceDescriptorProto {
    let method = methods.iter().map(|&name| MethodDescriptorProto {
        name: Some(name.into()),
        input_type: Some(kind.into()),
        output_type: Some(kind.into()),
        ..Default::default()
    });
    ServiceDescriptorProto { name: Some(name.into()), method: method.collect(), options: None }
}

pub(crate) fn write(path: &Path, entries: impl IntoIterator<Item = (String, Vec<u8>)>) -> PathBuf {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut jar = zip::ZipWriter::new(std::fs::File::create(path).unwrap());
    for (name, bytes) in entries {
        jar.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        jar.write_all(&bytes).unwrap();
    }
    jar.finish().unwrap();
    path.to_owned()
}
