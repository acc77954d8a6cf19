"""The names of protocols' numbers, spelled as Zeek does. Any other is given as a number."""

KERBEROS_CIPHERS = {
    1: "des-cbc-crc", 2: "des-cbc-md4", 3: "des-cbc-md5", 16: "des3-cbc-sha1",
    17: "aes128-cts-hmac-sha1-96", 18: "aes256-cts-hmac-sha1-96", 23: "rc4-hmac",
    24: "rc4-hmac-exp",
}  # fmt: skip
KERBEROS_ERRORS = {
    1: "KDC_ERR_NAME_EXP", 6: "KDC_ERR_C_PRINCIPAL_UNKNOWN", 7: "KDC_ERR_S_PRINCIPAL_UNKNOWN",
    12: "KDC_ERR_POLICY", 13: "KDC_ERR_BADOPTION", 14: "KDC_ERR_ETYPE_NOSUPP",
    16: "KDC_ERR_PADATA_TYPE_NOSUPP", 18: "KDC_ERR_CLIENT_REVOKED", 20: "KDC_ERR_TGT_REVOKED",
    23: "KDC_ERR_KEY_EXPIRED", 24: "KDC_ERR_PREAUTH_FAILED", 25: "KDC_ERR_PREAUTH_REQUIRED",
    31: "KRB_AP_ERR_BAD_INTEGRITY", 32: "KRB_AP_ERR_TKT_EXPIRED", 37: "KRB_AP_ERR_SKEW",
    41: "KRB_AP_ERR_MODIFIED", 52: "KRB_ERR_RESPONSE_TOO_BIG", 60: "KRB_ERR_GENERIC",
    68: "KDC_ERR_WRONG_REALM",
}  # fmt: skip
LDAP_ERRORS = {
    1: "operations error", 2: "protocol error", 7: "auth method not supported",
    8: "stronger auth required", 32: "no such object", 48: "inappropriate authentication",
    49: "invalid credentials", 50: "insufficient access rights", 53: "unwilling to perform",
}  # fmt: skip
# NTLM's result is that of the SMB or LDAP message around it.
NTLM_ERRORS = LDAP_ERRORS | {
    0xC0000022: "ACCESS_DENIED", 0xC0000064: "NO_SUCH_USER", 0xC000006A: "WRONG_PASSWORD",
    0xC000006D: "LOGON_FAILURE", 0xC000006E: "ACCOUNT_RESTRICTION", 0xC0000071: "PASSWORD_EXPIRED",
    0xC0000072: "ACCOUNT_DISABLED", 0xC0000234: "ACCOUNT_LOCKED_OUT",
}  # fmt: skip
