//! Embeddings, as they are stored and compared.

/// The embeddings of some texts. Each is scaled to length 1, which makes a dot product the cosine similarity.
#[derive(Clone, Debug)]
pub struct Vectors {
    model: String,
    components: Vec<f32>,
}

impl Vectors {
    /// `model` identifies the embedding model and its dimensions. Only vectors with the same `model` are compared.
    pub fn new(model: String, vectors: Vec<Vec<f32>>) -> Self {
        let scaled = vectors.into_iter().flat_map(|vector| {
            let length = vector.iter().map(|component| component * component).sum::<f32>().sqrt();
            vector
                .into_iter()
                .map(move |component| if length.is_normal() { component / length } else { 0.0 })
        });
        Self {
            model,
            components: scaled.collect(),
        }
    }

    pub(crate) fn model(&self) -> &str {
        &self.model
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        self.components
            .iter()
            .flat_map(|component| component.to_le_bytes())
            .collect()
    }

    /// Returns the highest cosine similarity between `self`, which must hold one vector, and the `stored` vectors.
    pub(crate) fn max_similarity(&self, stored: &[u8]) -> Option<f32> {
        let dot = |vector: &[[u8; 4]]| {
            vector
                .iter()
                .zip(&self.components)
                .map(|(a, b)| f32::from_le_bytes(*a) * b)
                .sum()
        };
        let (stored_components, _) = stored.as_chunks::<4>();
        let dimensions = self.components.len().max(1);
        stored_components
            .chunks_exact(dimensions)
            .map(dot)
            .max_by(f32::total_cmp)
    }
}
