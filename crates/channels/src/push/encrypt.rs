//! Encrypts a push so that only the browser can read it (RFC 8291).

use ring::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::agreement::{ECDH_P256, EphemeralPrivateKey, UnparsedPublicKey, agree_ephemeral};
use ring::error::Unspecified;
use ring::hkdf::{HKDF_SHA256, Salt};
use ring::rand::{SystemRandom, generate};

const RECORD_BYTES: u32 = 4_096;
const LAST_RECORD: u8 = 2;
const KEY_BYTES: usize = 65;

/// Fails if `browser` is not a point on the curve.
pub fn encrypt(
    browser: &[u8; KEY_BYTES],
    auth: &[u8; 16],
    payload: &[u8],
) -> Result<Vec<u8>, Unspecified> {
    let random = SystemRandom::new();
    let private = EphemeralPrivateKey::generate(&ECDH_P256, &random)?;
    let (own, salt) = (private.compute_public_key()?, generate(&random)?.expose());
    agree_ephemeral(private, &UnparsedPublicKey::new(&ECDH_P256, browser), |shared| {
        seal(shared, browser, own.as_ref(), auth, &salt, payload)
    })?
}

fn seal(
    shared: &[u8],
    browser: &[u8],
    own: &[u8],
    auth: &[u8],
    salt: &[u8; 16],
    payload: &[u8],
) -> Result<Vec<u8>, Unspecified> {
    let secret = derive(auth, shared, &[b"WebPush: info\0", browser, own])?;
    let key = derive(salt, &secret, &[b"Content-Encoding: aes128gcm\0"])?;
    let nonce = derive(salt, &secret, &[b"Content-Encoding: nonce\0"])?;

    let mut record = [payload, &[LAST_RECORD]].concat();
    let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &key[..16])?);
    let nonce = Nonce::try_assume_unique_for_key(&nonce[..12])?;
    key.seal_in_place_append_tag(nonce, Aad::empty(), &mut record)?;
    Ok([salt.as_slice(), &RECORD_BYTES.to_be_bytes(), &[KEY_BYTES as u8], own, &record].concat())
}

/// HKDF. A shorter output is the start of this one.
fn derive(salt: &[u8], secret: &[u8], info: &[&[u8]]) -> Result<[u8; 32], Unspecified> {
    let mut output = [0; 32];
    Salt::new(HKDF_SHA256, salt).extract(secret).expand(info, HKDF_SHA256)?.fill(&mut output)?;
    Ok(output)
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};

    use super::*;

    #[test]
    fn the_example_in_rfc_8291_comes_out_byte_for_byte() {
        let [shared, browser, own, auth, salt] = [
            "kyrL1jIIOHEzg3sM2ZWRHDRB62YACZhhSlknJ672kSs",
            "BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4",
            "BP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmYWAmS6TlzAC8wEqKK6PBru3jl7A8",
            "BTBZMqHH6r4Tts7J_aSIgg",
            "DGv6ra1nlYgDCS1FRnbzlw",
        ]
        .map(|text| BASE64.decode(text).unwrap());
        let payload = b"When I grow up, I want to be a watermelon";
        let body = seal(&shared, &browser, &own, &auth, &salt.try_into().unwrap(), payload);
        assert_eq!(
            BASE64.encode(body.unwrap()),
            "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLoc\
             InmYWAmS6TlzAC8wEqKK6PBru3jl7A_yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLV\
             WGNWQexSgSxsj_Qulcy4a-fN"
        );
    }
}
