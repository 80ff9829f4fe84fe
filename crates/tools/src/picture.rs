//! Makes the copy of a picture that a model sees, within every provider's limits.

use std::io::Cursor;
use std::sync::Arc;

use image::codecs::jpeg::JpegEncoder;
use image::imageops::FilterType;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits, Rgb, RgbImage};
use tokio::sync::Semaphore;
use wakeful_store::Picture;

const MAX_SIDE: u32 = 1_568;
const MAX_BYTES: usize = 1_000_000;
/// Enough for a photo of 130 megapixels.
const MAX_DECODED_BYTES: u64 = 400_000_000;

/// Hands the bytes back, with a copy if they are a picture that can be decoded.
pub async fn make(bytes: Vec<u8>) -> (Vec<u8>, Option<Picture>) {
    // One at a time, which bounds the memory of all of them together.
    static DECODER: Semaphore = Semaphore::const_new(1);
    let Some(format) = format(&bytes) else { return (bytes, None) };
    let turn = DECODER.acquire().await;
    let bytes = Arc::new(bytes);
    let shared = Arc::clone(&bytes);
    let made = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        encode(&decode(&shared, format)?, format)
    });
    let picture = made.await.ok().flatten();
    (Arc::unwrap_or_clone(bytes), picture)
}

pub fn format(bytes: &[u8]) -> Option<ImageFormat> {
    use ImageFormat::{Gif, Jpeg, Png, WebP};
    image::guess_format(bytes).ok().filter(|format| matches!(format, Gif | Jpeg | Png | WebP))
}

/// The picture upright, opaque and small.
fn decode(bytes: &[u8], format: ImageFormat) -> Option<RgbImage> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits);
    let mut decoder = reader.into_decoder().ok()?;
    if !(1..=MAX_DECODED_BYTES).contains(&decoder.total_bytes()) {
        return None;
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut image = DynamicImage::from_decoder(decoder).ok()?;

    // The good filter takes 16 bytes a pixel, so a cheap one goes first.
    let long_side = image.width().max(image.height());
    if long_side > 2 * MAX_SIDE {
        image = image.thumbnail(MAX_SIDE, MAX_SIDE);
    } else if long_side > MAX_SIDE {
        image = image.resize(MAX_SIDE, MAX_SIDE, FilterType::CatmullRom);
    }
    image.apply_orientation(orientation);

    // Dark lines on a clear ground would vanish if the ground turned black.
    let image = image.into_rgba8();
    Some(RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image.get_pixel(x, y).0.map(u16::from);
        Rgb([red, green, blue].map(|shade| (255 - (255 - shade) * alpha / 255) as u8))
    }))
}

/// Screenshots and drawings stay lossless if they fit.
fn encode(image: &RgbImage, original: ImageFormat) -> Option<Picture> {
    let fitting = |format: ImageFormat, bytes: Vec<u8>| {
        let media_type = format.to_mime_type().to_owned();
        (bytes.len() <= MAX_BYTES).then_some(Picture { media_type, bytes })
    };
    let png = || {
        let mut bytes = Cursor::new(Vec::new());
        image.write_to(&mut bytes, ImageFormat::Png).ok()?;
        fitting(ImageFormat::Png, bytes.into_inner())
    };
    let jpeg = |quality| {
        let mut bytes = Vec::new();
        JpegEncoder::new_with_quality(&mut bytes, quality).encode_image(image).ok()?;
        fitting(ImageFormat::Jpeg, bytes)
    };
    let lossless = if original == ImageFormat::Jpeg { None } else { png() };
    lossless.or_else(|| [85, 50, 15].into_iter().find_map(jpeg))
}

#[cfg(test)]
mod tests {
    use image::{GenericImageView, ImageEncoder, Rgba, RgbaImage};

    use super::*;

    fn file(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
        let mut bytes = Cursor::new(Vec::new());
        image.into().write_to(&mut bytes, format).unwrap();
        bytes.into_inner()
    }

    async fn seen(bytes: Vec<u8>) -> DynamicImage {
        let (returned, picture) = make(bytes.clone()).await;
        let picture = picture.unwrap();
        assert!(returned == bytes && picture.bytes.len() <= MAX_BYTES);
        assert_eq!(picture.media_type, format(&picture.bytes).unwrap().to_mime_type());
        image::load_from_memory(&picture.bytes).unwrap()
    }

    #[tokio::test]
    async fn a_picture_over_the_limits_is_shrunk() {
        for (size, shrunk) in [((2_000, 100), (1_568, 78)), ((1, 9_000), (1, 1_568))] {
            let bytes = file(RgbImage::new(size.0, size.1), ImageFormat::Png);
            assert_eq!(seen(bytes).await.dimensions(), shrunk);
        }
        let mut seed = 1_u32;
        let noise = RgbImage::from_fn(700, 600, |_, _| {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            Rgb([24, 16, 8].map(|shift| (seed >> shift) as u8))
        });
        let bytes = file(noise, ImageFormat::Png);
        assert!(bytes.len() > MAX_BYTES);
        assert_eq!(seen(bytes).await.dimensions(), (700, 600));
    }

    #[tokio::test]
    async fn a_photo_taken_sideways_is_turned_upright() {
        let quarter_turn = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
        let mut bytes = Vec::new();
        let mut encoder = JpegEncoder::new(&mut bytes);
        encoder.set_exif_metadata(quarter_turn.to_vec()).unwrap();
        encoder.encode_image(&RgbImage::new(40, 10)).unwrap();
        assert_eq!(seen(bytes).await.dimensions(), (10, 40));
    }

    #[tokio::test]
    async fn a_clear_ground_turns_white() {
        let image = RgbaImage::from_fn(2, 1, |x, _| Rgba([0, 0, 0, x as u8 * 255]));
        assert_eq!(seen(file(image, ImageFormat::Png)).await.as_bytes(), [255, 255, 255, 0, 0, 0]);
    }

    #[tokio::test]
    async fn a_broken_picture_or_a_bomb_is_only_a_file() {
        let mut broken = file(RgbImage::new(50, 50), ImageFormat::Png);
        broken.truncate(45);
        let mut bomb = file(RgbaImage::new(1, 1), ImageFormat::Gif);
        bomb[6..10].fill(0xff);
        for bytes in [broken, bomb, b"text".to_vec()] {
            assert!(make(bytes).await.1.is_none());
        }
    }
}
