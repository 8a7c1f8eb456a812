//! Finds Office XML elements by local name, which is the same in the format's transitional and strict namespaces.

use roxmltree::Node;

pub(super) trait Element<'a>: Sized {
    fn name(self) -> &'a str;

    fn attr(self, name: &str) -> Option<&'a str>;

    fn children_named(self, name: &str) -> impl Iterator<Item = Self>;

    fn child(self, name: &str) -> Option<Self> {
        self.children_named(name).next()
    }

    /// The `val` attribute of a child, which is where the format keeps most properties.
    fn property(self, name: &str) -> Option<&'a str>;

    /// Whether an on/off property is present, and not turned off.
    fn has_flag(self, name: &str) -> bool;
}

impl<'a> Element<'a> for Node<'a, 'a> {
    fn name(self) -> &'a str {
        self.tag_name().name()
    }

    fn attr(self, name: &str) -> Option<&'a str> {
        self.attributes()
            .find(|attribute| attribute.name() == name)
            .map(|attribute| attribute.value())
    }

    fn children_named(self, name: &str) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.name() == name)
    }

    fn property(self, name: &str) -> Option<&'a str> {
        self.child(name)?.attr("val")
    }

    fn has_flag(self, name: &str) -> bool {
        self.child(name).is_some() && !matches!(self.property(name), Some("0" | "false" | "off"))
    }
}

pub(super) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
