// The user that this browser is signed in as. Without authentication, that is an admin with no name.

import { RemoteData } from "../ui/remote-data.js";
import { AUTH, api } from "./client.js";

/** @type {RemoteData<SignedInUser>} */
export const currentUser = new RemoteData(() => api.get(`${AUTH}/me`));

export const isAdmin = () => currentUser.value?.system_role === "admin";

/**
 * The user's email address, or else their id. For a user with no address, the server sends an `.invalid` placeholder.
 * @param {SignedInUser} user
 */
export const userName = ({ id, email }) => (email.endsWith("@antler.invalid") ? id : email);
