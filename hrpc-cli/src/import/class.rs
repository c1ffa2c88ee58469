//! The parts of a class file that tell of a protocol. Names of classes have slashes, as they do there.

use cafebabe::attributes::{self, AnnotationElementValue, AttributeData, AttributeInfo};
use cafebabe::bytecode::Opcode;
use cafebabe::constant_pool::{LiteralConstant, Loadable, MemberRef};
use cafebabe::descriptors::FieldType;
use cafebabe::{ClassAccessFlags, ClassFile, MethodInfo, ParseError};

pub(super) const STATIC_INITIALIZER: &str = "<clinit>";

pub(super) struct Class<'a>(ClassFile<'a>);

pub(super) struct Method<'a>(&'a MethodInfo<'a>);

pub(super) struct Annotation<'a>(&'a attributes::Annotation<'a>);

/// An instruction that names something. All others are passed over.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step<'a> {
    LoadString(&'a str),
    LoadClass(&'a str),
    New(&'a str),
    NewArray,
    Get(Member<'a>),
    Put(Member<'a>),
    Call(Member<'a>),
}

/// A static field, or a method.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Member<'a> {
    pub class: &'a str,
    pub name: &'a str,
    pub descriptor: &'a str,
}

impl<'a> Class<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self, ParseError> {
        cafebabe::parse_class(bytes).map(Self)
    }

    pub(super) fn is_interface(&self) -> bool {
        self.0.access_flags.contains(ClassAccessFlags::INTERFACE)
    }

    pub(super) fn interfaces(&self) -> Vec<String> {
        self.0.interfaces.iter().map(ToString::to_string).collect()
    }

    pub(super) fn annotation(&self, class: &str) -> Option<Annotation<'_>> {
        annotation(&self.0.attributes, class)
    }

    pub(super) fn long_constant(&self, name: &str) -> Option<i64> {
        let field = self.0.fields.iter().find(|field| field.name == name)?;
        field.attributes.iter().find_map(|attribute| match attribute.data {
            AttributeData::ConstantValue(LiteralConstant::Long(value)) => Some(value),
            _ => None,
        })
    }

    pub(super) fn methods(&self) -> impl Iterator<Item = Method<'_>> {
        self.0.methods.iter().map(Method)
    }

    /// The steps of the methods called `name`.
    pub(super) fn steps(&self, name: &str) -> Vec<Step<'_>> {
        self.methods().filter(|method| method.name() == name).flat_map(|method| method.steps()).collect()
    }
}

impl<'a> Method<'a> {
    pub(super) fn name(&self) -> &'a str {
        &self.0.name
    }

    pub(super) fn parameters(&self) -> String {
        self.0.descriptor.parameters.iter().map(ToString::to_string).collect()
    }

    pub(super) fn annotation(&self, class: &str) -> Option<Annotation<'a>> {
        annotation(&self.0.attributes, class)
    }

    pub(super) fn steps(&self) -> Vec<Step<'a>> {
        let code = self.0.attributes.iter().find_map(|attribute| match &attribute.data {
            AttributeData::Code(code) => code.bytecode.as_ref(),
            _ => None,
        });
        code.iter().flat_map(|code| &code.opcodes).filter_map(|(_, opcode)| step(opcode)).collect()
    }
}

/// An element that has its default value is not in the class file.
impl<'a> Annotation<'a> {
    pub(super) fn string(&self, name: &str) -> Option<String> {
        let AnnotationElementValue::StringConstant(text) = self.element(name)? else { return None };
        Some(text.to_string())
    }

    pub(super) fn long(&self, name: &str) -> Option<i64> {
        let AnnotationElementValue::LongConstant(number) = self.element(name)? else { return None };
        Some(*number)
    }

    pub(super) fn is_true(&self, name: &str) -> bool {
        matches!(self.element(name), Some(AnnotationElementValue::BooleanConstant(1)))
    }

    pub(super) fn class(&self, name: &str) -> Option<String> {
        let AnnotationElementValue::ClassLiteral { class_name } = self.element(name)? else { return None };
        Some(class_name.strip_prefix('L')?.strip_suffix(';')?.to_owned())
    }

    fn element(&self, name: &str) -> Option<&'a AnnotationElementValue<'a>> {
        self.0.elements.iter().find(|element| element.name == name).map(|element| &element.value)
    }
}

impl<'a> Step<'a> {
    pub(super) fn string(self) -> Option<&'a str> {
        if let Self::LoadString(text) = self { Some(text) } else { None }
    }

    pub(super) fn class(self) -> Option<&'a str> {
        if let Self::LoadClass(class) = self { Some(class) } else { None }
    }

    pub(super) fn new_object(self) -> Option<&'a str> {
        if let Self::New(class) = self { Some(class) } else { None }
    }

    /// The class, if this is a call of its `method`.
    pub(super) fn call_of(self, method: &str) -> Option<&'a str> {
        match self {
            Self::Call(member) if member.name == method => Some(member.class),
            _ => None,
        }
    }
}

/// A class's name as Java's source has it.
pub(super) fn dotted(class: &str) -> String {
    class.replace('/', ".")
}

fn annotation<'a>(attributes: &'a [AttributeInfo<'a>], class: &str) -> Option<Annotation<'a>> {
    let mut all = attributes.iter().flat_map(|attribute| match &attribute.data {
        AttributeData::RuntimeVisibleAnnotations(annotations) => &annotations[..],
        _ => &[],
    });
    all.find(|it| matches!(&it.type_descriptor.field_type, FieldType::Object(name) if **name == *class)).map(Annotation)
}

fn step<'a>(opcode: &'a Opcode<'a>) -> Option<Step<'a>> {
    let member = |member: &'a MemberRef<'a>| Member {
        class: &member.class_name,
        name: &member.name_and_type.name,
        descriptor: &member.name_and_type.descriptor,
    };
    Some(match opcode {
        Opcode::Ldc(constant) | Opcode::LdcW(constant) => match constant {
            Loadable::LiteralConstant(LiteralConstant::String(text)) => Step::LoadString(text),
            Loadable::ClassInfo(class) => Step::LoadClass(class),
            _ => return None,
        },
        Opcode::New(class) => Step::New(class),
        Opcode::Anewarray(_) => Step::NewArray,
        Opcode::Getstatic(field) => Step::Get(member(field)),
        Opcode::Putstatic(field) => Step::Put(member(field)),
        Opcode::Invokestatic(method) | Opcode::Invokevirtual(method) | Opcode::Invokeinterface(method, _) => {
            Step::Call(member(method))
        }
        _ => return None,
    })
}
